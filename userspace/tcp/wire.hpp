// Ethernet frames that carry TCP, read into typed values and written from them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/address.hpp"
#include "levee/flow.h"
#include "tcp/sequence.hpp"

namespace levee::tcp {

using FlowKey = levee_flow_key;
using MacAddress = std::array<std::uint8_t, 6>;

inline Address client_of(const FlowKey& key) {
    return Address(std::to_array(key.client));
}

// Replies go back to the neighbour that a flow's frames come from.
struct Hop {
    MacAddress local;
    MacAddress neighbour;
};

namespace flag {
inline constexpr std::uint8_t fin = 0x01;
inline constexpr std::uint8_t syn = 0x02;
inline constexpr std::uint8_t reset = 0x04;
inline constexpr std::uint8_t push = 0x08;
inline constexpr std::uint8_t ack = 0x10;
}  // namespace flag

struct Header {
    Sequence sequence;
    Sequence acknowledgment;
    std::uint16_t window = 0;  // not yet scaled
    std::uint8_t flags = 0;

    [[nodiscard]] bool has(std::uint8_t any_of) const { return (flags & any_of) != 0; }
};

// From a client. The payload points into the frame, and urgent bytes are part of it.
struct Segment : Header {
    FlowKey key;
    Hop hop;
    std::string_view payload;

    // One past the last sequence number that it occupies.
    [[nodiscard]] Sequence end() const {
        return sequence + payload.size() + (has(flag::fin) ? 1 : 0);
    }
};

enum class FrameCheck { valid, malformed, bad_checksum };

// Ignores the EtherType, where XDP may have written the flow's owner.
FrameCheck read_frame(std::span<const std::uint8_t> frame, Segment& segment);

// Where the payload starts in a frame that `write_headers` completes.
std::size_t headers_length(const FlowKey& key);

// Completes a frame to the client whose payload is already in place.
void write_headers(std::span<std::uint8_t> frame, const FlowKey& key, const Hop& hop,
                   const Header& header);

}  // namespace levee::tcp
