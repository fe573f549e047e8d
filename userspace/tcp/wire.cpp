// The layouts of Ethernet, IPv4, IPv6 and TCP headers.
#include "tcp/wire.hpp"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "tcp/checksum.hpp"

namespace levee::tcp {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::uint8_t hop_limit = 64;
constexpr std::size_t v4_offset = 12;  // within a sixteen-byte address
constexpr std::array<std::uint8_t, v4_offset> v4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

// Headers are copied, because Ethernet's fourteen bytes leave them misaligned.
template <typename Layout>
bool load(Bytes bytes, Layout& layout) {
    if (bytes.size() < sizeof layout) return false;
    std::memcpy(&layout, bytes.data(), sizeof layout);
    return true;
}

template <typename Layout>
void store(std::span<std::uint8_t> bytes, const Layout& layout) {
    std::memcpy(bytes.data(), &layout, sizeof layout);
}

bool is_v4(const FlowKey& key) {
    return std::memcmp(key.client, v4_prefix.data(), v4_offset) == 0;
}

void map_v4(std::span<std::uint8_t, 16> address, std::uint32_t network_order) {
    store(address, v4_prefix);
    store(address.subspan(v4_offset), network_order);
}

// The prefix of a mapped IPv4 address sums to zero, so one pseudo-header serves both families.
std::uint16_t segment_checksum(const FlowKey& key, Bytes segment) {
    return Checksum()
        .add(key.client)
        .add(key.local)
        .add_word(htons(IPPROTO_TCP))
        .add_word(htons(static_cast<std::uint16_t>(segment.size())))
        .add(segment)
        .finish();
}

// These two narrow `packet` to the TCP segment within it.
FrameCheck read_ipv4(Bytes& packet, FlowKey& key) {
    iphdr header;
    if (!load(packet, header)) return FrameCheck::malformed;
    const std::size_t header_bytes = std::size_t{header.ihl} * 4;
    const std::size_t total_bytes = ntohs(header.tot_len);
    if (header.version != 4 || header_bytes < sizeof header || total_bytes < header_bytes ||
        total_bytes > packet.size() || header.protocol != IPPROTO_TCP ||
        (ntohs(header.frag_off) & (IP_MF | IP_OFFMASK)) != 0) {
        return FrameCheck::malformed;
    }
    if (Checksum().add(packet.first(header_bytes)).finish() != 0) return FrameCheck::bad_checksum;

    map_v4(key.client, header.saddr);
    map_v4(key.local, header.daddr);
    packet = packet.first(total_bytes).subspan(header_bytes);
    return FrameCheck::valid;
}

FrameCheck read_ipv6(Bytes& packet, FlowKey& key) {
    ip6_hdr header;
    if (!load(packet, header) || ntohs(header.ip6_plen) > packet.size() - sizeof header) {
        return FrameCheck::malformed;
    }
    store(key.client, header.ip6_src);
    store(key.local, header.ip6_dst);
    if (is_v4(key)) return FrameCheck::malformed;
    packet = packet.subspan(sizeof header, ntohs(header.ip6_plen));

    for (std::uint8_t next = header.ip6_nxt; next != IPPROTO_TCP;) {
        ip6_ext extension;
        const bool is_skippable =
            next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS;
        if (!is_skippable || !load(packet, extension)) return FrameCheck::malformed;
        const std::size_t length_bytes = (std::size_t{extension.ip6e_len} + 1) * 8;
        if (length_bytes > packet.size()) return FrameCheck::malformed;
        packet = packet.subspan(length_bytes);
        next = extension.ip6e_nxt;
    }
    return FrameCheck::valid;
}

void write_ipv4(std::span<std::uint8_t> packet, const FlowKey& key) {
    iphdr header{};
    header.version = 4;
    header.ihl = sizeof header / 4;
    header.tot_len = htons(static_cast<std::uint16_t>(packet.size()));
    header.frag_off = htons(IP_DF);  // which makes the identifier unneeded (RFC 6864 4.1)
    header.ttl = hop_limit;
    header.protocol = IPPROTO_TCP;
    std::memcpy(&header.saddr, key.local + v4_offset, sizeof header.saddr);
    std::memcpy(&header.daddr, key.client + v4_offset, sizeof header.daddr);
    store(packet, header);
    store(packet.subspan(offsetof(iphdr, check)),
          Checksum().add(packet.first(sizeof header)).finish());
}

void write_ipv6(std::span<std::uint8_t> packet, const FlowKey& key) {
    ip6_hdr header{};
    header.ip6_vfc = 6 << 4;
    header.ip6_plen = htons(static_cast<std::uint16_t>(packet.size() - sizeof header));
    header.ip6_nxt = IPPROTO_TCP;
    header.ip6_hlim = hop_limit;
    std::memcpy(&header.ip6_src, key.local, sizeof key.local);
    std::memcpy(&header.ip6_dst, key.client, sizeof key.client);
    store(packet, header);
}

}  // namespace

FrameCheck read_frame(Bytes frame, Segment& segment) {
    if (frame.size() <= sizeof(ether_header)) return FrameCheck::malformed;
    load(frame, segment.hop);

    Bytes packet = frame.subspan(sizeof(ether_header));
    const FrameCheck check =
        packet[0] >> 4 == 6 ? read_ipv6(packet, segment.key) : read_ipv4(packet, segment.key);
    if (check != FrameCheck::valid) return check;

    tcphdr header;
    if (!load(packet, header)) return FrameCheck::malformed;
    const std::size_t header_bytes = std::size_t{header.th_off} * 4;
    if (header_bytes < sizeof header || header_bytes > packet.size()) return FrameCheck::malformed;
    if (segment_checksum(segment.key, packet) != 0) return FrameCheck::bad_checksum;

    // Options are skipped: the handshake agrees on none that later segments would carry.
    segment.key.client_port = header.th_sport;
    segment.key.local_port = header.th_dport;
    segment.key.zero = 0;
    segment.sequence = Sequence(ntohl(header.th_seq));
    segment.acknowledgment = Sequence(ntohl(header.th_ack));
    segment.window = ntohs(header.th_win);
    segment.flags = header.th_flags;
    segment.payload = {reinterpret_cast<const char*>(packet.data()) + header_bytes,
                       packet.size() - header_bytes};
    return FrameCheck::valid;
}

std::size_t headers_length(const FlowKey& key) {
    return sizeof(ether_header) + (is_v4(key) ? sizeof(iphdr) : sizeof(ip6_hdr)) + sizeof(tcphdr);
}

void write_headers(std::span<std::uint8_t> frame, const FlowKey& key, const Hop& hop,
                   const Header& header) {
    ether_header ethernet;
    store(ethernet.ether_dhost, hop.neighbour);
    store(ethernet.ether_shost, hop.local);
    ethernet.ether_type = htons(is_v4(key) ? ETHERTYPE_IP : ETHERTYPE_IPV6);
    store(frame, ethernet);
    (is_v4(key) ? write_ipv4 : write_ipv6)(frame.subspan(sizeof ethernet), key);

    tcphdr transport{};
    transport.th_sport = key.local_port;
    transport.th_dport = key.client_port;
    transport.th_seq = htonl(header.sequence.value());
    transport.th_ack = htonl(header.acknowledgment.value());
    transport.th_off = sizeof transport / 4;
    transport.th_flags = header.flags;
    transport.th_win = htons(header.window);
    const std::span<std::uint8_t> segment = frame.subspan(headers_length(key) - sizeof transport);
    store(segment, transport);
    store(segment.subspan(offsetof(tcphdr, th_sum)), segment_checksum(key, segment));
}

}  // namespace levee::tcp
