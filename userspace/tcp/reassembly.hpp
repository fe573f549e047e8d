// Bytes that arrived ahead of their turn.
#pragma once

#include <cstddef>
#include <string_view>

#include "memory/chain.hpp"
#include "memory/pool.hpp"
#include "tcp/sequence.hpp"

namespace levee::tcp {

// A run of contiguous bytes, copied out of their frames.
struct Fragment {
    Fragment(memory::PageCache& pages, Sequence first, Fragment* following)
        : bytes(pages), begin(first), next(following) {}

    [[nodiscard]] Sequence end() const { return begin + bytes.size(); }

    memory::Chain bytes;
    Sequence begin;
    Fragment* next;
};

using FragmentPool = memory::Pool<Fragment>;

// Fragments in order, none overlapping. There are few of them, so that tiny scattered segments
// can cost neither much time nor much memory.
class Reassembly : Pinned {
public:
    static constexpr std::size_t max_fragments = 16;

    explicit Reassembly(FragmentPool& pool) : pool_(pool) {}
    ~Reassembly() { clear(); }

    [[nodiscard]] bool empty() const { return first_ == nullptr; }

    // False if there was no room for some of the bytes. The peer will send those again.
    [[nodiscard]] bool store(memory::PageCache& pages, Sequence begin, std::string_view bytes);

    // Moves the bytes that continue from `next` to `destination`, and returns where they end.
    Sequence deliver(Sequence next, memory::Chain& destination);

    void clear();

private:
    void remove(Fragment*& place);

    FragmentPool& pool_;
    Fragment* first_ = nullptr;
    std::size_t count_ = 0;
};

}  // namespace levee::tcp
