// One TCP connection (RFC 9293), from the end of the handshake on.
// Segments come in through input.cpp and leave through output.cpp; connection.cpp keeps the time.
#pragma once

#include <cstdint>
#include <optional>

#include "base/timer_wheel.hpp"
#include "levee/cookie.h"
#include "stream/stream.hpp"
#include "tcp/congestion.hpp"
#include "tcp/flow_table.hpp"
#include "tcp/reassembly.hpp"
#include "tcp/recovery.hpp"
#include "tcp/round_trip.hpp"
#include "tcp/wire.hpp"

namespace levee::tcp {

class Stack;

// Unacknowledged bytes stay in the stream's output, and are cut into segments anew each time.
class Connection final : public stream::Stream, public Flow, Timer {
public:
    // Long enough for most responses to carry the acknowledgment of their request.
    static constexpr Duration ack_delay = 25ms;
    // How long a peer may leave us waiting for an answer (RFC 9293 3.8.3).
    static constexpr Duration answer_timeout = 100s;
    static constexpr Duration fin_wait_timeout = 60s;
    // For all the output that is left when the user closes, as no deadline of the user's covers it.
    static constexpr Duration linger_timeout = 10min;
    static constexpr Duration keep_alive_idle = 10min;
    // The least time between answers to segments that do not belong.
    static constexpr Duration challenge_interval = 500ms;

    // `first` is the segment that returned our cookie. It has yet to be given to `receive`.
    Connection(Stack& stack, const Flow& flow, const Segment& first,
               const levee_syn_options& options);

    // Each segment goes to `receive` if it is expected, and otherwise to `challenge`.
    [[nodiscard]] bool expects(const Segment& segment) const;
    void receive(const Segment& segment);
    void challenge(const Segment& segment);

    // Ends it without a word to the peer, which has reset it or has gone.
    void fail(stream::Failure failure);

private:
    // XDP's cookies stand in for the states before these, and a Remnant for TIME-WAIT.
    enum class State : std::uint8_t {
        established,
        close_wait,
        fin_wait_1,
        fin_wait_2,
        closing,
        last_ack,
        closed,
    };

    // input.cpp
    void take_acknowledgment(const Segment& segment);
    void take_window(Sequence sequence, std::uint32_t window_bytes);
    void advance_flight(Sequence acknowledgment);
    void take_payload(const Segment& segment);
    void take_in_order(std::string_view payload);
    void take_fin();

    // output.cpp
    void transmit();
    void fill_hole();
    void send_data();
    void send_acknowledgments();
    void send_reset();
    bool send_range(Sequence begin, std::size_t length_bytes);
    bool send_segment(Sequence sequence, std::uint8_t flags, std::size_t length_bytes = 0);
    [[nodiscard]] Sequence output_end() const { return flight_.begin + output().size(); }
    [[nodiscard]] Sequence window_end() const { return flight_.begin + send_window_bytes_; }
    [[nodiscard]] Sequence bare_sequence() const;
    [[nodiscard]] Sequence wanted_receive_end() const;
    [[nodiscard]] bool has_sent_fin() const { return state_ > State::close_wait; }

    // connection.cpp
    void sync() override;
    void on_deadline() override;
    void on_no_answer();
    void set_deadline();
    [[nodiscard]] Instant give_up_time() const;
    void finish(bool owes_last_ack);
    [[nodiscard]] Instant now() const;

    Stack& stack_;
    Hop hop_;
    State state_ = State::established;
    std::uint8_t send_shift_;
    std::uint8_t receive_shift_;
    std::uint16_t segment_bytes_;

    Flight flight_;
    Sequence send_next_;        // falls back to the start of the flight after a timeout
    Sequence window_sequence_;  // of the segment that gave the send window (SND.WL1)
    std::uint32_t send_window_bytes_ = 0;
    std::uint32_t max_send_window_bytes_ = 0;

    Sequence receive_next_;
    Sequence receive_end_;   // the right edge of our window, which never moves back
    Sequence acknowledged_;  // what the peer was last told of receive_next_
    std::optional<Sequence> peer_fin_;

    std::uint8_t owed_duplicates_ = 0;  // one ACK for each segment that came out of order
    std::uint8_t probes_ = 0;           // sent since the peer last made progress
    bool owes_ack_ = false;
    bool owes_probe_ = false;
    bool lacks_frames_ = false;

    Instant ack_at_ = never;
    Instant retry_at_ = never;  // when to retransmit or to probe
    Instant linger_until_ = never;
    Instant heard_at_;
    Instant progress_at_;  // when the peer last took bytes, or was first given some to take
    Instant challenged_at_ = Instant::min();

    Congestion congestion_;
    Recovery recovery_;
    RoundTrip round_trip_;
    Reassembly reassembly_;
};

}  // namespace levee::tcp
