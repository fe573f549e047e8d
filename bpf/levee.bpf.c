// The XDP program: the stages in their order, and the one exit, where every frame is counted.
#include "handshake.h"
#include "maps.h"
#include "parse.h"
#include "steer.h"

char levee_license[] SEC("license") = "Dual MIT/GPL";

#define VERDICT_OF(name, verdict, label) verdict,
static const __u8 verdicts[] = {LEVEE_REASONS(VERDICT_OF)};

LEVEE_INLINE bool is_for_listener(const struct levee_flow_key* flow) {
    struct levee_listener listener = {.port = flow->local_port};
    __builtin_memcpy(listener.address, flow->local, sizeof listener.address);
    return bpf_map_lookup_elem(&LEVEE_MAP(listeners), &listener) != NULL;
}

LEVEE_INLINE enum levee_reason decide(struct xdp_md* context) {
    struct segment segment = {};
    const enum levee_reason reason = parse_flow(context, &segment);
    if (reason != UNDECIDED) return reason;
    if (!is_for_listener(&segment.flow)) {
        return segment.is_fragment ? LEVEE_REASON_FRAGMENT : LEVEE_REASON_NOT_LISTENER;
    }

    const struct levee_settings* const settings = entry_at(&LEVEE_MAP(settings), 0);
    if (!settings || settings->generation == 0) return LEVEE_REASON_NO_ENGINE;
    const bool is_bound = has_socket(context->rx_queue_index);

    // Without its first fragment, the host can make nothing of the others.
    if (segment.is_fragment) return is_bound ? LEVEE_REASON_FIRST_FRAGMENT : LEVEE_REASON_FRAGMENT;
    if (!parse_tcp(context, &segment)) {
        return is_bound ? LEVEE_REASON_MALFORMED : LEVEE_REASON_NO_ENGINE;
    }
    if (segment.flags & SYN) {
        return is_bound ? answer_syn(context, &segment, settings) : LEVEE_REASON_NO_ENGINE;
    }
    return steer(context, &segment, settings, is_bound);
}

LEVEE_INLINE void count(__u32 queue, __u64 reason, __u32 length) {
    if (queue >= LEVEE_MAX_QUEUES) queue = LEVEE_MAX_QUEUES - 1;
    struct levee_queue_counters* const counters = entry_at(&LEVEE_MAP(counters), queue);
    if (!counters) return;
    counters->reasons[reason].packets += 1;
    counters->reasons[reason].bytes += length;
}

SEC("xdp")
int LEVEE_PROGRAM(struct xdp_md* context) {
    keep_alive(&LEVEE_MAP(workers));

    const __u32 length = frame_bytes(context);  // as it arrived, before a reply takes its place
    const __u64 reason = decide(context);
    count(context->rx_queue_index, reason, length);
    return verdicts[reason];
}
