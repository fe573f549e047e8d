// Congestion control: how many bytes may be in the network. This is Reno (RFC 5681).
#pragma once

#include <cstddef>
#include <limits>

namespace levee::tcp {

// It is told of events and knows no sequence numbers: finding losses is recovery's job.
class Congestion {
public:
    explicit Congestion(std::size_t segment_bytes);

    [[nodiscard]] std::size_t window_bytes() const { return window_bytes_; }

    // Whether the window, and not the data or the peer, ended the last burst.
    void set_limiting(bool is_limiting) { is_limiting_ = is_limiting; }

    void on_acknowledged(std::size_t length_bytes);
    void on_loss(std::size_t flight_bytes);
    void on_timeout(std::size_t flight_bytes);
    void on_restart_after_idle();

private:
    [[nodiscard]] std::size_t initial_window_bytes() const;

    std::size_t segment_bytes_;
    std::size_t window_bytes_;
    std::size_t threshold_bytes_ = std::numeric_limits<std::size_t>::max();
    std::size_t acknowledged_bytes_ = 0;  // towards the next step of congestion avoidance
    bool is_limiting_ = false;
};

}  // namespace levee::tcp
