// Decides when a worker should let work gather before it looks for more.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/time.hpp"

namespace levee::engine {

// A worker that keeps up with its load finds one event in each turn, and pays for a poll, a kick
// and often a wake-up for it. Spacing the turns shares those among a batch, as interrupt
// moderation does. That delays a request by up to two periods, so it is done only while requests
// are both frequent and concurrent: a few clients that ask back to back would be slowed by it.
class Moderation {
public:
    static constexpr Duration period = 100us;

    // Each window is judged by the one before.
    static constexpr Duration window = 10ms;
    static constexpr std::uint64_t least_requests = window / period;
    static constexpr std::size_t least_in_flight = 16;

    // After each turn, with the time at which it began and the requests begun so far.
    void note_turn(Instant began_at, std::uint64_t requests, std::size_t in_flight) {
        most_in_flight_ = std::max(most_in_flight_, in_flight);
        if (began_at >= window_end_) {
            is_on_ = began_at < window_end_ + window && most_in_flight_ >= least_in_flight &&
                     requests - requests_before_ >= least_requests;
            window_end_ = began_at + window;
            requests_before_ = requests;
            most_in_flight_ = 0;
        }
        next_turn_ = is_on_ ? began_at + period : Instant();
    }

    // How long to pause before the next turn. Less than half a period is not worth a timer.
    [[nodiscard]] Duration pause(Instant now) const {
        return next_turn_ - now >= period / 2 ? next_turn_ - now : Duration();
    }

    [[nodiscard]] bool is_on() const { return is_on_; }

private:
    Instant window_end_;
    Instant next_turn_;
    std::uint64_t requests_before_ = 0;
    std::size_t most_in_flight_ = 0;
    bool is_on_ = false;
};

}  // namespace levee::engine
