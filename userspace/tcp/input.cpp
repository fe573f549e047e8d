// What a connection does with a segment (RFC 9293 3.10.7.4). It only takes note: answers are sent
// once for the whole batch, from output.cpp.
#include <algorithm>
#include <limits>

#include "tcp/connection.hpp"
#include "tcp/stack.hpp"

namespace levee::tcp {

using telemetry::Counter;

bool Connection::expects(const Segment& segment) const {
    // A blind attacker must guess a reset's number exactly, and a SYN ends nothing (RFC 5961 3, 4).
    // Some peers reset with the number of the FIN that they have just sent.
    if (segment.has(flag::reset)) {
        return segment.sequence == receive_next_ || segment.sequence == acknowledged_ ||
               (has_input_ended() && segment.sequence + 1 == receive_next_);
    }
    if (segment.has(flag::syn) || !segment.has(flag::ack)) return false;

    // Looser than the RFC's test by one byte at each end, so that acknowledgments still count
    // when they come on a repeated segment or while our window is shut.
    const std::size_t length = segment.end() - segment.sequence;
    if (segment.end() - receive_next_ > (receive_end_ - receive_next_) + length) return false;

    // RFC 5961 5.2, and never before the first byte that we sent (CVE-2023-52881).
    const Sequence oldest =
        flight_.begin - std::min<std::uint64_t>(max_send_window_bytes_, delivered_bytes());
    return segment.acknowledgment - oldest <= flight_.end - oldest;
}

void Connection::challenge(const Segment& segment) {
    context().count(Counter::tcp_unacceptable);
    if (segment.has(flag::reset)) {
        if (segment.sequence - receive_next_ > receive_end_ - receive_next_) return;
    } else if (!segment.has(flag::syn | flag::ack)) {
        return;
    }

    // Two ends that disagree would trade ACKs for ever. Data cannot be part of such a loop, and its
    // sender is waiting for an answer.
    if (segment.has(flag::syn | flag::reset) || segment.end() == segment.sequence) {
        if (now() < challenged_at_ + challenge_interval) return;
        challenged_at_ = now();
    }
    owes_ack_ = true;
    commit();
}

void Connection::receive(const Segment& segment) {
    if (segment.has(flag::reset)) {
        fail(stream::Failure::reset);
        return;
    }
    heard_at_ = now();
    hop_ = segment.hop;
    commit();

    take_acknowledgment(segment);
    if (state_ != State::closed && segment.end() != segment.sequence) take_payload(segment);
}

void Connection::take_acknowledgment(const Segment& segment) {
    if (segment.acknowledgment < flight_.begin) return;
    const bool is_progress = segment.acknowledgment != flight_.begin;
    const std::uint32_t window_bytes = std::uint32_t{segment.window} << send_shift_;

    // RFC 5681 2.
    if (!is_progress && !flight_.empty() && segment.end() == segment.sequence &&
        window_bytes == send_window_bytes_ && window_bytes > 0) {
        recovery_.on_duplicate(flight_, congestion_);
    }
    if (is_progress || segment.sequence >= window_sequence_) {
        take_window(segment.sequence, window_bytes);
    }
    if (is_progress) {
        advance_flight(segment.acknowledgment);
    } else if (flight_.empty() && output().empty()) {
        probes_ = 0;
    }
}

void Connection::take_window(Sequence sequence, std::uint32_t window_bytes) {
    // The time that the window was shut counts neither towards giving up nor towards backing off.
    if (send_window_bytes_ == 0 && window_bytes > 0) {
        retry_at_ = never;
        probes_ = 0;
    }
    window_sequence_ = sequence;
    send_window_bytes_ = window_bytes;
    max_send_window_bytes_ = std::max(max_send_window_bytes_, window_bytes);
}

void Connection::advance_flight(Sequence acknowledgment) {
    const std::size_t length = acknowledgment - flight_.begin;
    const bool covers_fin = length > output().size();
    report_delivered(std::min(length, output().size()));
    flight_.begin = acknowledgment;
    send_next_ = std::max(send_next_, acknowledgment);

    round_trip_.on_acknowledged(acknowledgment, now());
    recovery_.on_acknowledged(length, flight_, congestion_);
    progress_at_ = now();
    retry_at_ = never;  // set_deadline starts it afresh if anything is left
    probes_ = 0;
    owes_probe_ = false;

    if (!covers_fin) return;
    if (state_ == State::fin_wait_1) {
        state_ = State::fin_wait_2;
    } else {
        finish(state_ == State::closing);
    }
}

void Connection::take_payload(const Segment& segment) {
    if (has_input_ended() || segment.end() == receive_next_) {
        owes_ack_ = true;
        return;
    }

    // Cut off what we already have, and what lies beyond the window or the peer's FIN.
    const Sequence payload_end = segment.sequence + segment.payload.size();
    const Sequence begin = std::max(segment.sequence, receive_next_);
    const Sequence end = std::max(begin, std::min(payload_end, peer_fin_.value_or(receive_end_)));
    const std::string_view payload = segment.payload.substr(begin - segment.sequence, end - begin);
    if (end != payload_end) {
        owes_ack_ = true;
    } else if (segment.has(flag::fin) && !peer_fin_) {
        peer_fin_ = end;
    }

    if (begin == receive_next_) {
        take_in_order(payload);
        if (peer_fin_ && receive_next_ >= *peer_fin_) take_fin();
        return;
    }
    if (owed_duplicates_ < std::numeric_limits<std::uint8_t>::max()) ++owed_duplicates_;
    if (payload.empty()) return;
    // Bytes that nobody can use yet are the first to go when memory is short.
    memory::PageCache& pages = context().pages;
    if (pages.is_low()) {
        context().count(Counter::shed_pages);
    } else if (!reassembly_.store(pages, begin, payload)) {
        context().count(Counter::shed_tcp_fragments);
    }
}

void Connection::take_in_order(std::string_view payload) {
    // Once the user has closed, input is acknowledged and dropped: a reset could cost the peer
    // a response that it has yet to read.
    const bool is_wanted = ending() == Ending::none;
    if (is_wanted && !input().append(payload)) {
        // The user may be holding pages for bytes that now cannot come, and can give them up.
        context().count(Counter::shed_pages);
        wake();
        return;
    }
    receive_next_ += payload.size();

    if (!reassembly_.empty()) {
        receive_next_ = reassembly_.deliver(receive_next_, input());
        if (!is_wanted) input().clear();
        owes_ack_ = true;  // RFC 5681 4.2
        owed_duplicates_ = 0;
    }
    if (receive_next_ - acknowledged_ > segment_bytes_) owes_ack_ = true;
    if (ack_at_ == never) ack_at_ = now() + ack_delay;
    wake();
}

void Connection::take_fin() {
    receive_next_ += 1;
    receive_end_ = std::max(receive_end_, receive_next_);
    reassembly_.clear();
    owes_ack_ = true;
    report_input_ended();

    if (state_ == State::established) {
        state_ = State::close_wait;
    } else if (state_ == State::fin_wait_1) {
        state_ = State::closing;
    } else {
        finish(true);
    }
}

}  // namespace levee::tcp
