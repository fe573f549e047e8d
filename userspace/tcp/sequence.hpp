// Sequence numbers, which wrap.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace levee::tcp {

// Order means something only between numbers less than 2^31 apart.
class Sequence {
public:
    constexpr Sequence() = default;
    constexpr explicit Sequence(std::uint32_t value) : value_(value) {}

    [[nodiscard]] constexpr std::uint32_t value() const { return value_; }

    constexpr Sequence operator+(std::size_t length) const {
        return Sequence(value_ + static_cast<std::uint32_t>(length));
    }
    constexpr Sequence operator-(std::size_t length) const {
        return Sequence(value_ - static_cast<std::uint32_t>(length));
    }
    constexpr Sequence& operator+=(std::size_t length) { return *this = *this + length; }

    // The distance forward from `earlier`.
    constexpr std::size_t operator-(Sequence earlier) const { return value_ - earlier.value_; }

    constexpr bool operator==(const Sequence&) const = default;
    constexpr std::strong_ordering operator<=>(Sequence other) const {
        return static_cast<std::int32_t>(value_ - other.value_) <=> 0;
    }

private:
    std::uint32_t value_ = 0;
};

}  // namespace levee::tcp
