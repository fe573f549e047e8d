// The names and layouts of the BPF maps. docs/maps.md says who writes each.
#pragma once

#include "levee/flow.h"
#include "levee/portable.h"
#include "levee/reasons.h"
#include "levee/siphash.h"

// User space knows an attached program, and its maps, by their names. Raise the number with any
// change that an older or newer Levee would misread.
#define LEVEE_PROGRAM levee_xdp
#define LEVEE_MAP(name) lv1_##name

// The only entry of `settings`. All zero, as after `ip link`, means "pass and count".
struct levee_settings {
    struct levee_hash_key cookie_key;
    __u32 generation;  // of the latest engine, from 1
    __u32 mtu;
};

static_assert(sizeof(struct levee_settings) == 24, "no padding");

// A key of `listeners`, which is a set.
struct levee_listener {
    __u8 address[16];
    __be16 port;
    __u16 zero;
} __attribute__((aligned(4)));

static_assert(sizeof(struct levee_listener) == 20, "no padding");
#define LEVEE_MAX_LISTENERS 4096

struct levee_counter {
    __u64 packets;
    __u64 bytes;
};

// An entry of `counters`, for one queue on one CPU. It has room for reasons to be added.
#define LEVEE_REASON_SLOTS 32
struct levee_queue_counters {
    struct levee_counter reasons[LEVEE_REASON_SLOTS];
};

static_assert(LEVEE_REASON_COUNT <= LEVEE_REASON_SLOTS, "more slots are a new layout");
static_assert(sizeof(struct levee_queue_counters) == 512, "no padding");

// The array inside `workers` has a slot for each queue. The engine lays out what is in it.
#define LEVEE_WORKER_SLOT_BYTES 8192
