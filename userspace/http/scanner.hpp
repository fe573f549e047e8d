// Finds where the names and values of a head end, from bitmaps that vectors fill a window ahead.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "http/scan.hpp"

namespace levee::http {

// One dispatch checks a whole window against both alphabets. After that a field costs two bit
// scans, in ordinary code that is compiled only once.
class Scanner {
public:
    explicit Scanner(std::string_view bytes) : bytes_(bytes) {}

    [[nodiscard]] std::string_view bytes() const { return bytes_; }

    // The first position from `from` whose byte is not in the alphabet, or else the end.
    // `from` never goes back.
    std::size_t end_of_token(std::size_t from) { return find(&Stops::token, from); }
    std::size_t end_of_text(std::size_t from) { return find(&Stops::text, from); }

private:
    // Wide enough to hide the dispatch, and narrow enough to waste little on what follows a head.
    static constexpr std::size_t window_bytes = 6 * Stops::block_bytes;

    std::size_t find(std::uint64_t Stops::* alphabet, std::size_t from) {
        while (true) {
            if (from >= window_end_) [[unlikely]] {
                if (from >= bytes_.size()) return bytes_.size();
                move_window(from);
            }
            const std::size_t block = (from - window_begin_) / Stops::block_bytes;
            const std::size_t bit = (from - window_begin_) % Stops::block_bytes;
            const std::uint64_t stops = blocks_[block].*alphabet >> bit;
            if (stops != 0) return from + std::countr_zero(stops);
            from += Stops::block_bytes - bit;
        }
    }

    void move_window(std::size_t begin) {
        window_begin_ = begin;
        window_end_ = std::min(begin + window_bytes, bytes_.size());
        find_stops({bytes_.data() + begin, bytes_.data() + window_end_}, blocks_.data());
    }

    std::string_view bytes_;
    std::size_t window_begin_ = 0;
    std::size_t window_end_ = 0;
    std::array<Stops, window_bytes / Stops::block_bytes> blocks_;
};

}  // namespace levee::http
