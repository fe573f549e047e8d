// A client's connection as XDP and the workers both know it, and how its frames find their owner.
#pragma once

#include "levee/portable.h"
#include "levee/siphash.h"

// IPv4 addresses are held as ::ffff:a.b.c.d.
struct levee_flow_key {
    __u8 client[16];
    __u8 local[16];
    __be16 client_port;
    __be16 local_port;
    __u32 zero;
} __attribute__((aligned(8)));

#define LEVEE_FLOW_KEY_WORDS 5
static_assert(sizeof(struct levee_flow_key) == LEVEE_FLOW_KEY_WORDS * sizeof(__u64), "no padding");

struct levee_flow {
    __u64 admitted_ns;  // CLOCK_MONOTONIC; a claim renews it
    __u32 generation;   // of the engine that it was admitted to
    __u16 queue;        // whose worker owns it
    __u16 claimed;      // 1 once that worker holds a connection for it, and so will delete it
};

static_assert(sizeof(struct levee_flow) == 16, "no padding");

LEVEE_INLINE __u64 levee_flow_hash(const struct levee_hash_key* key,
                                   const struct levee_flow_key* flow) {
    __u64 words[LEVEE_FLOW_KEY_WORDS];
    __builtin_memcpy(words, flow, sizeof *flow);
    return levee_siphash(key, words, LEVEE_FLOW_KEY_WORDS);
}

// XDP can hand a frame only to the socket of the queue that it came in on. If another queue owns
// the flow, XDP writes that queue's number over the EtherType, which unlike metadata works on
// every driver. No EtherType is below LEVEE_MIN_ETHERTYPE, and no queue reaches it.
#define LEVEE_ETHERTYPE_OFFSET 12
#define LEVEE_MIN_ETHERTYPE 0x600
#define LEVEE_MAX_QUEUES 256
#define LEVEE_NOT_STRAY (-1)

static_assert(LEVEE_MAX_QUEUES <= LEVEE_MIN_ETHERTYPE, "a queue must not look like an EtherType");

LEVEE_INLINE void levee_frame_mark_owner(__u8* frame, __u16 queue) {
    frame[LEVEE_ETHERTYPE_OFFSET] = (__u8)(queue >> 8);
    frame[LEVEE_ETHERTYPE_OFFSET + 1] = (__u8)queue;
}

// The queue that a redirected frame is marked for, or LEVEE_NOT_STRAY.
LEVEE_INLINE int levee_frame_owner(const __u8* frame) {
    const int value = frame[LEVEE_ETHERTYPE_OFFSET] << 8 | frame[LEVEE_ETHERTYPE_OFFSET + 1];
    return value < LEVEE_MIN_ETHERTYPE ? value : LEVEE_NOT_STRAY;
}
