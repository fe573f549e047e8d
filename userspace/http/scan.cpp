// The vector loops. Highway compiles this file once for each instruction set, by including it.
#include "http/scan.hpp"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "http/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace levee::http::HWY_NAMESPACE {
namespace {

namespace simd = hwy::HWY_NAMESPACE;

template <std::size_t MostBytes>
using Bytes = simd::CappedTag<std::uint8_t, MostBytes>;

constexpr std::size_t widest_bytes = simd::MaxLanes(Bytes<Stops::block_bytes>());

template <typename Tag>
HWY_INLINE simd::Vec<Tag> load(Tag tag, const char* bytes) {
    return simd::LoadU(tag, reinterpret_cast<const std::uint8_t*>(bytes));
}

// A bit for each byte of one vector that is not in the alphabet.
template <typename Tag>
HWY_INLINE std::uint64_t strangers(Tag tag, const Alphabet& alphabet, const char* start) {
    alignas(16) static constexpr Alphabet::Rows column_bits = {1, 2, 4, 8, 16, 32, 64, 128,
                                                               1, 2, 4, 8, 16, 32, 64, 128};
    const auto look_up = [tag](const Alphabet::Rows& table, auto indices) HWY_ATTR {
        return simd::TableLookupBytesOr0(simd::LoadDup128(tag, table.data()), indices);
    };

    // An index with its top bit set gives zero, so each half answers only for its own bytes.
    const auto bytes = load(tag, start);
    const auto indices = simd::And(bytes, simd::Set(tag, 0x8f));
    const auto rows =
        simd::Or(look_up(alphabet.ascii_rows(), indices),
                 look_up(alphabet.high_rows(), simd::Xor(indices, simd::Set(tag, 0x80))));
    const auto columns = look_up(column_bits, simd::ShiftRight<4>(bytes));

    static_assert(std::endian::native == std::endian::little);
    std::uint64_t bits = 0;
    simd::StoreMaskBits(tag, simd::Eq(simd::And(rows, columns), simd::Zero(tag)),
                        reinterpret_cast<std::uint8_t*>(&bits));
    return bits;
}

// Here and below, the last vector overlaps the one before it rather than pass the end, and input
// that fills no vector goes to one of half the width.
template <std::size_t Width = widest_bytes>
HWY_INLINE std::size_t span_in_vectors(const Alphabet& alphabet, std::string_view bytes) {
    if constexpr (Width > detail::smallest_vector_bytes) {
        if (bytes.size() < Width) return span_in_vectors<Width / 2>(alphabet, bytes);
    }
    const Bytes<Width> tag;
    const std::size_t last = bytes.size() - simd::Lanes(tag);
    for (std::size_t offset = 0; offset < last; offset += simd::Lanes(tag)) {
        const std::uint64_t bits = strangers(tag, alphabet, bytes.data() + offset);
        if (bits != 0) return offset + std::countr_zero(bits);
    }
    const std::uint64_t bits = strangers(tag, alphabet, bytes.data() + last);
    return bits != 0 ? last + std::countr_zero(bits) : bytes.size();
}

// Bytes may differ in the bit of case, and only if they are letters.
template <typename Tag>
HWY_INLINE bool equal_vectors(Tag tag, const char* left, const char* right) {
    const auto bytes = load(tag, left);
    const auto case_bit = simd::Set(tag, 0x20);

    // This moves a to z to the bottom of the signed range, where one comparison finds them.
    const simd::RebindToSigned<Tag> signed_tag;
    const auto moved = simd::Add(simd::Or(bytes, case_bit), simd::Set(tag, 0x80 - 'a'));
    const auto is_letter = simd::RebindMask(
        tag, simd::Lt(simd::BitCast(signed_tag, moved), simd::Set(signed_tag, -128 + 26)));

    const auto difference =
        simd::AndNot(simd::IfThenElseZero(is_letter, case_bit), simd::Xor(bytes, load(tag, right)));
    return simd::AllTrue(tag, simd::Eq(difference, simd::Zero(tag)));
}

template <std::size_t Width = widest_bytes>
HWY_INLINE bool equal_in_vectors(std::string_view left, std::string_view right) {
    if constexpr (Width > detail::smallest_vector_bytes) {
        if (right.size() < Width) return equal_in_vectors<Width / 2>(left, right);
    }
    const Bytes<Width> tag;
    const std::size_t last = right.size() - simd::Lanes(tag);
    for (std::size_t offset = 0; offset < last; offset += simd::Lanes(tag)) {
        if (!equal_vectors(tag, &left[offset], &right[offset])) return false;
    }
    return equal_vectors(tag, &left[last], &right[last]);
}

HWY_INLINE Stops stops_in_block(const char* block) {
    const Bytes<widest_bytes> tag;
    Stops stops{};
    for (std::size_t offset = 0; offset < Stops::block_bytes; offset += simd::Lanes(tag)) {
        stops.token |= strangers(tag, alphabets::token, block + offset) << offset;
        stops.text |= strangers(tag, alphabets::text, block + offset) << offset;
    }
    return stops;
}

// ---- What is dispatched ----

std::size_t span_kernel(const Alphabet& alphabet, std::string_view bytes) {
    return span_in_vectors(alphabet, bytes);
}

bool equal_kernel(std::string_view left, std::string_view right) {
    return equal_in_vectors(left, right);
}

void stops_kernel(std::string_view bytes, Stops* blocks) {
    constexpr std::size_t block_bytes = Stops::block_bytes;
    const std::size_t whole = bytes.size() / block_bytes;
    for (std::size_t index = 0; index < whole; ++index) {
        blocks[index] = stops_in_block(bytes.data() + (index * block_bytes));
    }

    const std::size_t rest = bytes.size() % block_bytes;
    if (rest == 0) return;
    const std::size_t excess = block_bytes - rest;
    Stops last;
    if (whole > 0) {
        last = stops_in_block(bytes.data() + bytes.size() - block_bytes);
    } else {
        std::array<char, block_bytes> padded{};
        bytes.copy(&padded[excess], rest);
        last = stops_in_block(padded.data());
    }
    blocks[whole] = {last.token >> excess, last.text >> excess};
}

}  // namespace
}  // namespace levee::http::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levee::http {

HWY_EXPORT(span_kernel);
HWY_EXPORT(equal_kernel);
HWY_EXPORT(stops_kernel);

std::size_t detail::span_by_vector(const Alphabet& alphabet, std::string_view bytes) {
    return HWY_DYNAMIC_DISPATCH(span_kernel)(alphabet, bytes);
}

bool detail::equal_by_vector(std::string_view left, std::string_view right) {
    return HWY_DYNAMIC_DISPATCH(equal_kernel)(left, right);
}

void find_stops(std::string_view bytes, Stops* blocks) {
    HWY_DYNAMIC_DISPATCH(stops_kernel)(bytes, blocks);
}

}  // namespace levee::http
#endif
