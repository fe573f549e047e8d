// All of one worker's memory: taken from huge pages at start, and given back only at exit.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "base/pinned.hpp"
#include "os/mapping.hpp"

namespace levee::memory {

class Arena : Pinned {
public:
    explicit Arena(os::PageKind best = os::PageKind::hugetlb) : best_(best), kind_(best) {}
    ~Arena();

    // Zeroed and resident. For start-up only: it may call the kernel, and throws.
    std::span<std::byte> take(std::size_t length_bytes, std::size_t alignment);

    template <typename Item>
    std::span<Item> take_array(std::size_t count) {
        static_assert(std::is_trivially_destructible_v<Item>);
        auto* const items =
            reinterpret_cast<Item*>(take(count * sizeof(Item), alignof(Item)).data());
        std::uninitialized_value_construct_n(items, count);
        return {items, count};
    }

    // The worst kind of page that any part of the arena is on.
    [[nodiscard]] os::PageKind page_kind() const { return kind_; }
    [[nodiscard]] std::size_t size_bytes() const;

private:
    os::PageKind best_;
    os::PageKind kind_;
    std::vector<os::Mapping> extents_;
    std::span<std::byte> spare_;
};

}  // namespace levee::memory
