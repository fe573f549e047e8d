// The Internet checksum (RFC 1071).
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace levee::tcp {

// It sums words as they lie in memory, so the result is in network order on any machine.
class Checksum {
public:
    // Only the last bytes added may be odd in number.
    Checksum& add(std::span<const std::uint8_t> bytes) {
        // 32-bit words in a 64-bit sum need no carry, so the compiler vectorises the loop.
        std::uint64_t sum = sum_;
        const std::size_t words = bytes.size() / sizeof(std::uint32_t);
        for (std::size_t index = 0; index < words; ++index) {
            std::uint32_t word = 0;
            std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
            sum += word;
        }
        std::uint8_t rest[sizeof(std::uint32_t)] = {};
        for (std::size_t index = words * sizeof rest; index < bytes.size(); ++index) {
            rest[index % sizeof rest] = bytes[index];
        }
        sum_ = sum + std::bit_cast<std::uint32_t>(rest);
        return *this;
    }

    Checksum& add_word(std::uint16_t network_order) {
        sum_ += network_order;
        return *this;
    }

    // Zero over bytes that include their correct checksum.
    [[nodiscard]] std::uint16_t finish() const {
        std::uint64_t sum = sum_;
        while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
        return static_cast<std::uint16_t>(~sum);
    }

private:
    std::uint64_t sum_ = 0;
};

}  // namespace levee::tcp
