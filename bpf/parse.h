// The first stage: from a frame to a TCP segment. What cannot be read as one is the host's to
// judge.
#pragma once

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "levee/flow.h"
#include "levee/reasons.h"

// What a stage returns to leave the frame to the next.
#define UNDECIDED LEVEE_REASON_COUNT

#define MAX_EXTENSION_HEADERS 6
#define MAX_OFFSET 0x3fff
static_assert(ETH_HLEN + sizeof(struct ipv6hdr) + MAX_EXTENSION_HEADERS * 256 * 8 <= MAX_OFFSET,
              "the longest chain of headers fits");

#define IPV4_MORE_FRAGMENTS 0x2000
#define IPV4_FRAGMENT_OFFSET 0x1fff
#define IPV6_FRAGMENT_OFFSET 0xfff8

// An IPv4 address is the last four of sixteen bytes.
#define V4_OFFSET 12

enum { FIN = 0x01, SYN = 0x02, RST = 0x04, ACK = 0x10 };

// Numbers are in host order, and offsets are from the start of the frame.
struct segment {
    struct levee_flow_key flow;
    __u32 tcp_offset;
    __u32 end_offset;  // by the IP header: padding may follow, or the frame may be cut short
    bool is_v4;
    bool is_fragment;

    // Set by parse_tcp.
    __u8 flags;
    __u32 header_bytes;
    __u32 sequence;
    __u32 acknowledgment;
};

// The start that all IPv6 extension headers share. Only a fragment header has an offset.
struct extension_header {
    __u8 next;
    __u8 length;
    __be16 fragment_offset;
};

LEVEE_INLINE __u32 frame_bytes(const struct xdp_md* context) {
    // Both are pointers to the verifier, so the difference must not merge into a caller's sum.
    __u64 length = (__u64)context->data_end - context->data;
    barrier_var(length);
    return (__u32)length;
}

// NULL unless the frame has `length` bytes at `offset`.
LEVEE_INLINE void* frame_at(const struct xdp_md* context, __u32 offset, __u32 length) {
    // This changes no offset, but Linux 6.1 forgets the bounds of one that has been on the stack.
    barrier_var(offset);
    offset &= MAX_OFFSET;

    // NOLINTBEGIN(performance-no-int-to-ptr): the verifier turns these fields into pointers
    __u8* start = (__u8*)(long)context->data + offset;
    const __u8* const end = (__u8*)(long)context->data_end;
    // NOLINTEND(performance-no-int-to-ptr)

    // The verifier credits the check only to the very register that was checked.
    barrier_var(start);
    return start + length <= end ? start : NULL;
}

LEVEE_INLINE __u32 tcp_bytes(const struct segment* segment) {
    return segment->end_offset - segment->tcp_offset;
}

LEVEE_INLINE bool is_v4_mapped(const struct in6_addr* address) {
    const __be32* const words = address->in6_u.u6_addr32;
    return (words[0] | words[1]) == 0 && words[2] == bpf_htonl(0xffff);
}

LEVEE_INLINE void map_v4(__u8* address, __be32 v4) {
    const __be32 words[] = {0, 0, bpf_htonl(0xffff), v4};
    __builtin_memcpy(address, words, sizeof words);
}

LEVEE_INLINE enum levee_reason parse_ipv4(const struct xdp_md* context, struct segment* segment) {
    const struct iphdr* const ip = frame_at(context, ETH_HLEN, sizeof *ip);
    if (!ip || ip->version != 4 || ip->ihl < sizeof *ip / 4) return LEVEE_REASON_UNPARSED;
    if (ip->protocol != IPPROTO_TCP) return LEVEE_REASON_NOT_TCP;
    if (ip->frag_off & bpf_htons(IPV4_FRAGMENT_OFFSET)) return LEVEE_REASON_FRAGMENT;

    map_v4(segment->flow.client, ip->saddr);
    map_v4(segment->flow.local, ip->daddr);
    segment->tcp_offset = ETH_HLEN + ip->ihl * 4;
    segment->end_offset = ETH_HLEN + bpf_ntohs(ip->tot_len);
    segment->is_v4 = true;
    segment->is_fragment = ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS);
    return UNDECIDED;
}

LEVEE_INLINE bool is_extension(__u8 protocol) {
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

LEVEE_INLINE enum levee_reason parse_ipv6(const struct xdp_md* context, struct segment* segment) {
    const struct ipv6hdr* const ip = frame_at(context, ETH_HLEN, sizeof *ip);
    if (!ip || ip->version != 6) return LEVEE_REASON_UNPARSED;
    // In the maps it would stand for an IPv4 listener, and for that listener's flows.
    if (is_v4_mapped(&ip->daddr)) return LEVEE_REASON_UNPARSED;

    __builtin_memcpy(segment->flow.client, &ip->saddr, sizeof ip->saddr);
    __builtin_memcpy(segment->flow.local, &ip->daddr, sizeof ip->daddr);
    __u32 offset = ETH_HLEN + sizeof *ip;
    segment->end_offset = offset + bpf_ntohs(ip->payload_len);

    __u8 protocol = ip->nexthdr;
    // Linux 6.1 refuses the jumps that the compiler makes of this loop if it is left as one.
#pragma unroll
    for (int count = 0; count < MAX_EXTENSION_HEADERS; ++count) {
        if (!is_extension(protocol)) break;
        const struct extension_header* const header = frame_at(context, offset, sizeof *header);
        if (!header) return LEVEE_REASON_UNPARSED;
        if (protocol == IPPROTO_FRAGMENT) {
            if (header->fragment_offset & bpf_htons(IPV6_FRAGMENT_OFFSET)) {
                return LEVEE_REASON_FRAGMENT;
            }
            segment->is_fragment = true;
            offset += 8;
        } else {
            offset += 8 + header->length * 8;
        }
        protocol = header->next;
    }
    segment->tcp_offset = offset;
    if (protocol == IPPROTO_TCP) return UNDECIDED;
    return is_extension(protocol) ? LEVEE_REASON_UNPARSED : LEVEE_REASON_NOT_TCP;
}

LEVEE_INLINE enum levee_reason parse_ip(const struct xdp_md* context, struct segment* segment) {
    const struct ethhdr* const ethernet = frame_at(context, 0, sizeof *ethernet);
    if (!ethernet) return LEVEE_REASON_UNPARSED;
    switch (bpf_ntohs(ethernet->h_proto)) {
    case ETH_P_IP:
        return parse_ipv4(context, segment);
    case ETH_P_IPV6:
        return parse_ipv6(context, segment);
    case ETH_P_8021Q:
    case ETH_P_8021AD:
        return LEVEE_REASON_VLAN;
    default:
        return LEVEE_REASON_NOT_IP;
    }
}

// Reads as far as the ports, which say whose the segment is. `segment` starts as zeros.
LEVEE_INLINE enum levee_reason parse_flow(const struct xdp_md* context, struct segment* segment) {
    const enum levee_reason reason = parse_ip(context, segment);
    if (reason != UNDECIDED) return reason;

    const __u32 ports_bytes = 2 * sizeof(__be16);
    const __be16* const ports = frame_at(context, segment->tcp_offset, ports_bytes);
    if (!ports || segment->tcp_offset + ports_bytes > segment->end_offset) {
        return LEVEE_REASON_UNPARSED;
    }
    segment->flow.client_port = ports[0];
    segment->flow.local_port = ports[1];
    return UNDECIDED;
}

// Reads the rest of the header. False if the lengths disagree.
LEVEE_INLINE bool parse_tcp(const struct xdp_md* context, struct segment* segment) {
    const struct tcphdr* const tcp = frame_at(context, segment->tcp_offset, sizeof *tcp);
    if (!tcp || segment->end_offset > frame_bytes(context)) return false;

    segment->flags = (__u8)(bpf_ntohl(tcp_flag_word(tcp)) >> 16);
    segment->header_bytes = tcp->doff * 4;
    segment->sequence = bpf_ntohl(tcp->seq);
    segment->acknowledgment = bpf_ntohl(tcp->ack_seq);
    return segment->header_bytes >= sizeof *tcp && segment->header_bytes <= tcp_bytes(segment);
}
