// Storing, joining and delivering fragments. Where segments overlap, the first to arrive wins.
#include "tcp/reassembly.hpp"

#include <algorithm>
#include <utility>

namespace levee::tcp {

bool Reassembly::store(memory::PageCache& pages, Sequence begin, std::string_view bytes) {
    Fragment** place = &first_;
    while (*place != nullptr && (*place)->end() < begin) place = &(*place)->next;

    if (*place == nullptr || begin < (*place)->begin) {
        Fragment* const created =
            count_ < max_fragments ? pool_.create(pages, begin, *place) : nullptr;
        if (created == nullptr) return false;
        *place = created;
        ++count_;
    }

    // The fragment reaches `begin`. Extend it to the end of the bytes, absorbing those it meets.
    Fragment& fragment = **place;
    const Sequence end = begin + bytes.size();
    while (true) {
        if (Fragment* const next = fragment.next;
            next != nullptr && next->begin == fragment.end()) {
            const bool is_joined = fragment.bytes.take(next->bytes, next->bytes.size());
            remove(fragment.next);
            if (!is_joined) return false;
        }
        if (fragment.end() >= end) return true;

        const Sequence stop = fragment.next == nullptr ? end : std::min(end, fragment.next->begin);
        if (!fragment.bytes.append(bytes.substr(fragment.end() - begin, stop - fragment.end()))) {
            if (fragment.bytes.empty()) remove(*place);
            return false;
        }
    }
}

Sequence Reassembly::deliver(Sequence next, memory::Chain& destination) {
    while (first_ != nullptr && first_->begin <= next) {
        memory::Chain& bytes = first_->bytes;
        bytes.consume(std::min(next - first_->begin, bytes.size()));
        // What cannot be moved has not been acknowledged, and may be dropped.
        const std::size_t size_before = destination.size();
        static_cast<void>(destination.take(bytes, bytes.size()));
        next += destination.size() - size_before;
        remove(first_);
    }
    return next;
}

void Reassembly::clear() {
    while (first_ != nullptr) remove(first_);
}

void Reassembly::remove(Fragment*& place) {
    pool_.destroy(*std::exchange(place, place->next));
    --count_;
}

}  // namespace levee::tcp
