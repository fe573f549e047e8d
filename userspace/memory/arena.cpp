// The arena grows by extents, so that nobody has to add up its users' needs beforehand.
#include "memory/arena.hpp"

#include <algorithm>

#include "memory/poison.hpp"

namespace levee::memory {

Arena::~Arena() {
    for (const os::Mapping& extent : extents_) {
        unpoison(extent.bytes().data(), extent.bytes().size());
    }
}

std::span<std::byte> Arena::take(std::size_t length_bytes, std::size_t alignment) {
    if (length_bytes == 0) return {};
    void* start = spare_.data();
    std::size_t room = spare_.size();
    if (std::align(alignment, length_bytes, start, room) != nullptr) {
        spare_ = spare_.last(room - length_bytes);
        return {static_cast<std::byte*>(start), length_bytes};
    }

    const os::Mapping& extent = extents_.emplace_back(os::Mapping::allocate(length_bytes, best_));
    kind_ = std::max(kind_, extent.kind());
    const std::span<std::byte> rest = extent.bytes().subspan(length_bytes);
    if (rest.size() > spare_.size()) spare_ = rest;
    return extent.bytes().first(length_bytes);
}

std::size_t Arena::size_bytes() const {
    std::size_t total = 0;
    for (const os::Mapping& extent : extents_) total += extent.bytes().size();
    return total;
}

}  // namespace levee::memory
