// What the parser accepts.
#pragma once

#include <cstddef>

#include "base/units.hpp"

namespace levee::http {

enum class Alphabets {
    browser,  // targets and cookies may hold what real browsers send unescaped
    strict,   // only what RFC 3986 and RFC 6265 allow
};

struct Limits {
    // Offsets into a head are 16 bits wide.
    static constexpr std::size_t largest_head_bytes = 63 * kibibyte;

    // The size of a chunk, with its extensions and CRLF.
    static constexpr std::size_t chunk_line_bytes = kibibyte;

    // Names in Connection, apart from close and keep-alive. Each costs a pass over the fields.
    static constexpr std::size_t connection_options = 16;

    std::size_t head_bytes = 32 * kibibyte;
    std::size_t target_bytes = 8 * kibibyte;
    std::size_t fields = 128;
    Alphabets alphabets = Alphabets::browser;
};

}  // namespace levee::http
