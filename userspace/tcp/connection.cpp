// A connection's beginning, its end, and the deadline that it has in every state between.
#include "tcp/connection.hpp"

#include <algorithm>

#include "tcp/stack.hpp"

namespace levee::tcp {
namespace {

using telemetry::Counter;

constexpr Duration frame_retry_delay = 1ms;
constexpr std::uint8_t max_probe_doublings = 8;

bool is_scaled(const levee_syn_options& options) {
    return options.window_shift != LEVEE_NO_WINDOW_SHIFT;
}

}  // namespace

Connection::Connection(Stack& stack, const Flow& flow, const Segment& first,
                       const levee_syn_options& options)
    : Stream(stack.context_),
      Flow(flow),
      stack_(stack),
      hop_(first.hop),
      send_shift_(is_scaled(options) ? options.window_shift : 0),
      receive_shift_(is_scaled(options) ? LEVEE_WINDOW_SHIFT : 0),
      segment_bytes_(std::min(options.mss, stack.max_segment_bytes(flow.key))),
      flight_{first.acknowledgment, first.acknowledgment},
      send_next_(first.acknowledgment),
      window_sequence_(first.sequence),
      receive_next_(first.sequence),
      receive_end_(first.sequence + LEVEE_SYN_WINDOW),
      acknowledged_(first.sequence),
      heard_at_(now()),
      progress_at_(now()),
      congestion_(segment_bytes_),
      recovery_(segment_bytes_),
      reassembly_(stack.fragments_) {}

Instant Connection::now() const {
    return context().timers.now();
}

void Connection::sync() {
    if (state_ != State::closed) {
        if (ending() == Ending::aborted) {
            send_reset();
            finish(false);
        } else {
            transmit();
            set_deadline();
        }
    }
    if (state_ == State::closed && ending() != Ending::none) stack_.connections_.destroy(*this);
}

void Connection::set_deadline() {
    if (ending() == Ending::closed) linger_until_ = std::min(linger_until_, now() + linger_timeout);

    const bool has_unsent = !output().empty() || (ending() == Ending::closed && !has_sent_fin());
    if (flight_.empty() && !has_unsent) {
        // Only a keep-alive probe can be waiting for an answer.
        if (probes_ == 0) retry_at_ = never;
    } else if (retry_at_ == never) {
        progress_at_ = now();
        retry_at_ = now() + round_trip_.timeout();
    }
    context().timers.set(*this, std::min({
                                    ack_at_,
                                    retry_at_ == never ? heard_at_ + keep_alive_idle : retry_at_,
                                    lacks_frames_ ? now() + frame_retry_delay : never,
                                    give_up_time(),
                                }));
}

Instant Connection::give_up_time() const {
    if (state_ == State::fin_wait_2) return progress_at_ + fin_wait_timeout;
    if (retry_at_ == never) return never;
    // A peer may keep its window shut for as long as it answers probes (RFC 9293 3.8.6.1), but
    // only while the stream has a user, whose own deadline then applies.
    const bool may_stall = send_window_bytes_ == 0 && ending() == Ending::none;
    const Instant waiting_since = may_stall ? std::max(heard_at_, progress_at_) : progress_at_;
    return std::min(waiting_since + answer_timeout, linger_until_);
}

void Connection::on_deadline() {
    if (now() >= give_up_time()) {
        // In FIN-WAIT-2 the peer has every byte, and a reset could make it discard some unread.
        if (state_ != State::fin_wait_2) send_reset();
        fail(stream::Failure::timed_out);
        return;
    }
    if (retry_at_ == never && now() >= heard_at_ + keep_alive_idle) {
        retry_at_ = progress_at_ = now();
    }
    if (now() >= retry_at_) on_no_answer();
    commit();
}

void Connection::on_no_answer() {
    owes_probe_ = true;
    send_next_ = flight_.begin;
    // Bytes that a shrinking window has shut out were not lost to congestion.
    if (flight_.empty() || send_window_bytes_ == 0) {
        probes_ = std::min<std::uint8_t>(probes_ + 1, max_probe_doublings);
        retry_at_ = now() + std::min(round_trip_.timeout() * (1 << probes_), answer_timeout / 4);
        return;
    }
    context().count(Counter::retransmit_timeout);
    recovery_.on_timeout(flight_, congestion_);
    round_trip_.back_off();
    retry_at_ = now() + round_trip_.timeout();
}

void Connection::fail(stream::Failure failure) {
    report_failure(failure);
    finish(false);
}

// The object lives on until its user has given the stream up.
void Connection::finish(bool owes_last_ack) {
    if (owes_last_ack) send_acknowledgments();
    state_ = State::closed;
    reassembly_.clear();
    context().timers.set(*this, never);

    Remnant& remnant = stack_.retire(*this);
    remnant.flight = flight_;
    remnant.receive_next = receive_next_;
    remnant.owes_last_ack = owes_last_ack;
    commit();
}

}  // namespace levee::tcp
