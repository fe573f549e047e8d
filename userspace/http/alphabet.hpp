// Sets of bytes, laid out for lookup by nibble, and the ones that HTTP's grammar is made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace levee::http {

// Any subset of the 256 bytes, as a bitmap of 16 rows and 16 columns. The low nibble of a byte
// picks the row and the high nibble the column, so one byte shuffle fetches a vector of rows.
class Alphabet {
public:
    using Rows = std::array<std::uint8_t, 16>;

    constexpr Alphabet() = default;
    constexpr explicit Alphabet(std::string_view members) {
        for (const char member : members) set(static_cast<std::uint8_t>(member), true);
    }

    static constexpr Alphabet range(std::uint8_t first, std::uint8_t last) {
        Alphabet result;
        for (unsigned byte = first; byte <= last; ++byte) result.set(byte, true);
        return result;
    }

    constexpr Alphabet operator|(Alphabet other) const {
        for (unsigned byte = 0; byte < members_.size(); ++byte) {
            if (members_[byte]) other.set(byte, true);
        }
        return other;
    }

    [[nodiscard]] constexpr Alphabet without(std::string_view members) const {
        Alphabet result = *this;
        for (const char member : members) result.set(static_cast<std::uint8_t>(member), false);
        return result;
    }

    [[nodiscard]] constexpr bool contains(char byte) const {
        return members_[static_cast<std::uint8_t>(byte)];
    }

    // Columns 0 to 7, and 8 to 15.
    [[nodiscard]] constexpr const Rows& ascii_rows() const { return halves_[0]; }
    [[nodiscard]] constexpr const Rows& high_rows() const { return halves_[1]; }

private:
    constexpr void set(unsigned byte, bool is_member) {
        std::uint8_t& row = halves_[byte >> 7][byte & 0xf];
        const unsigned column = 1U << ((byte >> 4) & 7);
        row = static_cast<std::uint8_t>(is_member ? row | column : row & ~column);
        members_[byte] = is_member;
    }

    alignas(16) std::array<Rows, 2> halves_{};
    std::array<bool, 256> members_{};  // the same set, for one byte at a time
};

namespace alphabets {

inline constexpr Alphabet whitespace{" \t"};
inline constexpr Alphabet digit = Alphabet::range('0', '9');
inline constexpr Alphabet hexadecimal = digit | Alphabet("abcdefABCDEF");
inline constexpr Alphabet alphanumeric =
    digit | Alphabet::range('a', 'z') | Alphabet::range('A', 'Z');
inline constexpr Alphabet visible = Alphabet::range('!', '~');
inline constexpr Alphabet non_ascii = Alphabet::range(0x80, 0xff);

// Methods, field names and the members of lists (RFC 9110 section 5.6.2).
inline constexpr Alphabet token = alphanumeric | Alphabet("!#$%&'*+-.^_`|~");

// Field values and reason phrases (RFC 9110 section 5.5).
inline constexpr Alphabet text = visible | whitespace | non_ascii;

// RFC 3986 also lets a host hold escapes and delimiters such as the comma. No name in the DNS
// needs them, and a backend could read them as a different host from the one that was routed.
inline constexpr Alphabet host = alphanumeric | Alphabet("-._~");

inline constexpr Alphabet browser_target = visible.without("#") | non_ascii;

// A path and its query, apart from escapes (RFC 3986 sections 3.3 and 3.4).
inline constexpr Alphabet strict_target = alphanumeric | Alphabet("-._~!$&'()*+,;=:@/?");

// RFC 6265 section 4.1.1.
inline constexpr Alphabet strict_cookie_value = visible.without("\",;\\");

}  // namespace alphabets

}  // namespace levee::http
