// Headers as RFC 791, RFC 8200 and RFC 9293 draw them.
#include "bpf/packets.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <span>

namespace levee::test {
namespace {

constexpr std::uint8_t hop_limit = 64;

void put(Bytes& bytes, std::size_t number, int width) {
    while (width-- > 0) bytes.push_back(static_cast<std::uint8_t>(number >> (8 * width)));
}

void append(Bytes& bytes, std::span<const std::uint8_t> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
}

void set_checksum(Bytes& bytes, std::size_t offset, Bytes summed_first = {}) {
    append(summed_first, bytes);
    summed_first.push_back(0);
    std::uint32_t sum = 0;
    for (std::size_t at = 0; at + 1 < summed_first.size(); at += 2) {
        sum += read_number(summed_first, at, 2);
        if (sum > 0xffff) sum -= 0xffff;
    }
    bytes[offset] = static_cast<std::uint8_t>(~sum >> 8);
    bytes[offset + 1] = static_cast<std::uint8_t>(~sum);
}

Bytes addresses_of(const Packet& packet) {
    Bytes bytes;
    for (const Endpoint& end : {packet.source, packet.destination}) {
        append(bytes, std::span(end.address.bytes()).last(packet.is_v4 ? 4 : 16));
    }
    return bytes;
}

Bytes segment_of(const Packet& packet) {
    Bytes bytes;
    put(bytes, packet.source.port, 2);
    put(bytes, packet.destination.port, 2);
    put(bytes, packet.sequence, 4);
    put(bytes, packet.acknowledgment, 4);
    put(bytes, (5 + packet.options.size() / 4) << 4, 1);
    put(bytes, packet.flags, 1);
    put(bytes, packet.window, 2);
    put(bytes, 0, 4);
    append(bytes, packet.options);
    append(bytes, packet.data);

    Bytes pseudo_header = addresses_of(packet);
    put(pseudo_header, tcp_protocol, 2);
    put(pseudo_header, bytes.size(), 2);
    set_checksum(bytes, 16, pseudo_header);
    return bytes;
}

Bytes ip_header_of(const Packet& packet, std::size_t segment_bytes) {
    const std::size_t extra_bytes = packet.ip_extras.size();
    Bytes bytes;
    if (packet.is_v4) {
        put(bytes, 0x45 + extra_bytes / 4, 1);
        put(bytes, 0, 1);
        put(bytes, 20 + extra_bytes + segment_bytes, 2);
        put(bytes, packet.v4_fragment, 4);
        put(bytes, hop_limit, 1);
        put(bytes, packet.protocol, 1);
        put(bytes, 0, 2);
    } else {
        put(bytes, 0x60000000, 4);
        put(bytes, extra_bytes + segment_bytes, 2);
        put(bytes, packet.protocol, 1);
        put(bytes, hop_limit, 1);
    }
    append(bytes, addresses_of(packet));
    append(bytes, packet.ip_extras);
    if (packet.is_v4) set_checksum(bytes, 10);
    return bytes;
}

}  // namespace

Endpoint client_of(Family family) {
    return *Endpoint::parse(family == Family::v4 ? "198.18.0.2:40000" : "[2001:db8::2]:40000");
}

Endpoint listener_of(Family family) {
    return *Endpoint::parse(family == Family::v4 ? "198.18.0.1:80" : "[2001:db8::1]:80");
}

Bytes Packet::frame() const {
    const Bytes segment = segment_of(*this);
    Bytes bytes = destination_mac;
    append(bytes, source_mac);
    put(bytes, is_v4 ? 0x0800 : 0x86dd, 2);
    append(bytes, ip_header_of(*this, segment.size()));
    append(bytes, segment);
    return bytes;
}

std::size_t Packet::tcp_offset() const {
    return ethernet_bytes + (is_v4 ? 20 : 40) + ip_extras.size();
}

levee_flow_key Packet::key() const {
    levee_flow_key key{.client_port = htons(source.port), .local_port = htons(destination.port)};
    std::ranges::copy(source.address.bytes(), key.client);
    std::ranges::copy(destination.address.bytes(), key.local);
    return key;
}

Packet Packet::reversed() const {
    return {
        .source_mac = destination_mac,
        .destination_mac = source_mac,
        .source = destination,
        .destination = source,
        .is_v4 = is_v4,
    };
}

Packet from_client(Family family, std::uint8_t flags) {
    return {
        .source = client_of(family),
        .destination = listener_of(family),
        .is_v4 = family == Family::v4,
        .sequence = 0xffffffff,  // so that the next one wraps
        .flags = flags,
        .window = 1000,
    };
}

std::uint32_t read_number(const Bytes& bytes, std::size_t offset, std::size_t width) {
    std::uint32_t number = 0;
    for (std::size_t at = offset; at < offset + width; ++at) number = number << 8 | bytes.at(at);
    return number;
}

}  // namespace levee::test
