// Vector primitives over text, on the best instruction set of the machine that runs them.
// None reads outside the bytes that it is given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "http/alphabet.hpp"

namespace levee::http {

namespace detail {

// Shorter strings fill no vector, and are handled in line.
inline constexpr std::size_t smallest_vector_bytes = 16;

std::size_t span_by_vector(const Alphabet& alphabet, std::string_view bytes);

// Here and below, both sides have the same length.
bool equal_by_vector(std::string_view left, std::string_view right);

// The bit of case in each of eight bytes that is a letter. Each sum carries into a byte's top bit
// if that byte passes a bound.
constexpr std::uint64_t case_bits(std::uint64_t word) {
    constexpr std::uint64_t each = 0x0101010101010101;
    const std::uint64_t upper = word & (0x5f * each);
    const std::uint64_t from_a = upper + ((0x80 - 'A') * each);
    const std::uint64_t past_z = upper + ((0x7f - 'Z') * each);
    return (from_a & ~past_z & ~word & (0x80 * each)) >> 2;
}

// Compares the first word and the last, which covers any length from one word to two.
template <typename Word>
[[gnu::always_inline]] inline bool equal_by_words(std::string_view left, std::string_view right) {
    const auto equal_at = [&](std::size_t offset) {
        Word left_word;
        Word right_word;
        std::memcpy(&left_word, &left[offset], sizeof(Word));
        std::memcpy(&right_word, &right[offset], sizeof(Word));
        const std::uint64_t difference = left_word ^ right_word;
        return (difference & ~case_bits(right_word)) == 0;
    };
    return equal_at(0) && equal_at(right.size() - sizeof(Word));
}

}  // namespace detail

// How many of the leading bytes are in the alphabet.
inline std::size_t span_of(const Alphabet& alphabet, std::string_view bytes) {
    if (bytes.size() >= detail::smallest_vector_bytes) {
        return detail::span_by_vector(alphabet, bytes);
    }
    std::size_t count = 0;
    while (count < bytes.size() && alphabet.contains(bytes[count])) ++count;
    return count;
}

// Whether there are any bytes, and all are in the alphabet.
inline bool is_made_of(const Alphabet& alphabet, std::string_view bytes) {
    return !bytes.empty() && span_of(alphabet, bytes) == bytes.size();
}

// Only the letters of ASCII have a case. A literal on the right folds into a word or two of code.
[[gnu::always_inline]] inline bool equals_ignoring_case(std::string_view left,
                                                        std::string_view right) {
    using namespace detail;
    const std::size_t length = right.size();
    if (left.size() != length) return false;
    if (length > smallest_vector_bytes) return equal_by_vector(left, right);
    if (length >= 8) return equal_by_words<std::uint64_t>(left, right);
    if (length >= 4) return equal_by_words<std::uint32_t>(left, right);
    if (length >= 2) return equal_by_words<std::uint16_t>(left, right);
    return length == 0 || equal_by_words<std::uint8_t>(left, right);
}

// For 64 bytes of a head, a bit for each one that ends a run of an alphabet.
struct Stops {
    static constexpr std::size_t block_bytes = 64;

    std::uint64_t token;
    std::uint64_t text;
};

// Fills in one `Stops` for each block, whole or begun. Bits past the end are clear.
void find_stops(std::string_view bytes, Stops* blocks);

}  // namespace levee::http
