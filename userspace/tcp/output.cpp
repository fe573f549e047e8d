// What a connection sends: data and its FIN within both windows, then whatever ACK they left owing.
#include <algorithm>
#include <limits>

#include "tcp/connection.hpp"
#include "tcp/stack.hpp"

namespace levee::tcp {
namespace {

using telemetry::Counter;

// A peer that sees at least this much window needs no segment just to tell it of more.
constexpr std::size_t ample_window_bytes = 32 * kibibyte;

std::size_t room_between(std::size_t used, std::size_t limit) {
    return limit - std::min(used, limit);
}

}  // namespace

void Connection::transmit() {
    lacks_frames_ = false;

    // Duplicates go first and bare, for a peer does not count one that carries data.
    if (owed_duplicates_ > 0) send_acknowledgments();

    if (recovery_.has_hole_to_fill() && send_window_bytes_ > 0) fill_hole();
    send_data();

    // No data would go. A number that is too old makes the peer answer with its window.
    if (owes_probe_ && send_segment(flight_.begin - 1, flag::ack)) owes_probe_ = false;
    send_acknowledgments();
}

void Connection::fill_hole() {
    const auto length = std::min<std::size_t>(
        {segment_bytes_, output().size(), flight_.size(), send_window_bytes_});
    if (!send_range(flight_.begin, length)) return;
    recovery_.on_hole_filled();
    context().count(Counter::retransmit_fast);
}

void Connection::send_data() {
    if (flight_.empty() && !output().empty() && now() - progress_at_ > round_trip_.timeout()) {
        congestion_.on_restart_after_idle();
    }

    // Past the end of the output there is only the FIN, which has then been sent.
    while (send_next_ <= output_end()) {
        const std::size_t unsent = output_end() - send_next_;
        if (unsent == 0 && ending() != Ending::closed) break;
        if (unsent == 0 && state_ == State::fin_wait_2) break;

        const std::size_t outstanding = send_next_ - flight_.begin;
        const std::size_t path_room =
            room_between(outstanding, congestion_.window_bytes() + recovery_.departed_bytes());
        const std::size_t peer_room = room_between(outstanding, send_window_bytes_);
        const std::size_t wanted = std::min<std::size_t>(unsent, segment_bytes_);
        congestion_.set_limiting(path_room < wanted);
        if (path_room < wanted) break;

        // A segment that the peer's window cuts short waits for more room, unless the window is
        // never much larger or we have waited already (RFC 9293 3.8.6.2.1).
        const std::size_t length = std::min(wanted, peer_room);
        const bool is_worthwhile = owes_probe_ || length >= max_send_window_bytes_ / 2;
        if (length < wanted && (length == 0 || !is_worthwhile)) break;
        if (!send_range(send_next_, length)) break;
    }
}

// Sends these bytes of the output, and the FIN with them if they are the last.
bool Connection::send_range(Sequence begin, std::size_t length_bytes) {
    const bool is_last = begin + length_bytes == output_end();
    const bool has_fin = is_last && ending() == Ending::closed;
    const auto flags = static_cast<std::uint8_t>(flag::ack | (is_last ? flag::push : 0) |
                                                 (has_fin ? flag::fin : 0));
    if (!send_segment(begin, flags, length_bytes)) return false;

    const Sequence end = begin + length_bytes + (has_fin ? 1 : 0);
    if (begin < flight_.end) {
        round_trip_.on_sent_again();
    } else {
        round_trip_.on_first_sent(end, now());
    }
    if (flight_.empty()) retry_at_ = never;  // it was running for probes, if at all
    flight_.end = std::max(flight_.end, end);
    send_next_ = std::max(send_next_, end);
    owes_probe_ = false;
    if (has_fin && !has_sent_fin()) {
        state_ = state_ == State::established ? State::fin_wait_1 : State::last_ack;
    }
    return true;
}

void Connection::send_acknowledgments() {
    const std::size_t window_bytes = receive_end_ - receive_next_;
    const bool has_window_opened = window_bytes < ample_window_bytes && !has_input_ended() &&
                                   wanted_receive_end() - receive_next_ > 2 * window_bytes;
    // A duplicate is one only if it repeats an earlier acknowledgment.
    const bool precedes_duplicates = owed_duplicates_ > 0 && acknowledged_ != receive_next_;
    if (owes_ack_ || now() >= ack_at_ || has_window_opened || precedes_duplicates) {
        owes_ack_ = true;
        ack_at_ = never;
        send_segment(bare_sequence(), flag::ack);
    }
    while (owed_duplicates_ > 0 && send_segment(bare_sequence(), flag::ack)) --owed_duplicates_;
}

void Connection::send_reset() {
    send_segment(bare_sequence(), flag::reset | flag::ack);
}

// The number for a segment without data: the highest sent, unless the peer's window has shrunk
// to below it. A FIN takes no room in the window.
Sequence Connection::bare_sequence() const {
    const bool is_only_fin_beyond = flight_.end > output_end() && output_end() <= window_end();
    return is_only_fin_beyond ? flight_.end : std::min(flight_.end, window_end());
}

// The edge moves by whole segments or more, so as not to invite small ones (RFC 9293 3.8.6.2.2).
Sequence Connection::wanted_receive_end() const {
    const std::size_t largest = std::size_t{std::numeric_limits<std::uint16_t>::max()}
                                << receive_shift_;
    const std::size_t room = std::min(input_room(), largest);
    const Sequence end = receive_next_ + room;
    return end >= receive_end_ + segment_bytes_ ? end : receive_end_;
}

bool Connection::send_segment(Sequence sequence, std::uint8_t flags, std::size_t length_bytes) {
    const std::span<std::uint8_t> room = stack_.acquire_frame();
    if (room.empty()) {
        lacks_frames_ = true;
        return false;
    }

    // Nor is it a duplicate if its window differs.
    const bool is_duplicate = owed_duplicates_ > 0 && !owes_ack_;
    if (!is_duplicate) receive_end_ = wanted_receive_end();
    const auto window =
        static_cast<std::uint16_t>((receive_end_ - receive_next_) >> receive_shift_);

    const std::span<std::uint8_t> frame = room.first(headers_length(key) + length_bytes);
    if (length_bytes > 0) {
        output().copy_out(sequence - flight_.begin,
                          {reinterpret_cast<char*>(frame.last(length_bytes).data()), length_bytes});
    }
    write_headers(frame, key, hop_, {sequence, receive_next_, window, flags});
    stack_.port_.send_frame(frame);

    acknowledged_ = receive_next_;
    ack_at_ = never;
    owes_ack_ = false;
    return true;
}

}  // namespace levee::tcp
