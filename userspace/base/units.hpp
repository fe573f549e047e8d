// Sizes in bytes.
#pragma once

#include <cstddef>

namespace levee {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr std::size_t cache_line_bytes = 64;

// `alignment` is a power of two.
constexpr std::size_t align_up(std::size_t value, std::size_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

}  // namespace levee
