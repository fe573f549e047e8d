// The round-trip estimate and the retransmission timeout (RFC 6298).
#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.hpp"
#include "tcp/sequence.hpp"

namespace levee::tcp {

// One segment at a time is timed.
class RoundTrip {
public:
    static constexpr Duration initial_timeout = 1s;
    static constexpr Duration max_timeout = 60s;
    // Linux's choice. The RFC's floor of a second stalls a short response far too long, and a floor
    // on the margin rather than on the sum also outlasts a peer's delayed ACK on a long path.
    static constexpr Duration min_margin = 200ms;

    [[nodiscard]] Duration timeout() const { return timeout_; }

    void on_first_sent(Sequence end, Instant now) {
        if (timed_since_ != never) return;
        timed_end_ = end;
        timed_since_ = now;
    }

    // Karn's rule: an acknowledgment could now be for either copy.
    void on_sent_again() { timed_since_ = never; }

    // It lasts until the next sample, or a path that has slowed down would never yield one.
    void back_off() { timeout_ = std::min(2 * timeout_, max_timeout); }

    void on_acknowledged(Sequence acknowledgment, Instant now) {
        if (timed_since_ == never || acknowledgment < timed_end_) return;
        add_sample(now - timed_since_);
        timed_since_ = never;
        timeout_ = std::min(smoothed_ + std::max(min_margin, 4 * variation_), max_timeout);
    }

private:
    void add_sample(Duration sample) {
        if (has_sample_) {
            variation_ += (std::chrono::abs(smoothed_ - sample) - variation_) / 4;
            smoothed_ += (sample - smoothed_) / 8;
        } else {
            variation_ = sample / 2;
            smoothed_ = sample;
            has_sample_ = true;
        }
    }

    Duration smoothed_{};
    Duration variation_{};
    Duration timeout_ = initial_timeout;
    Instant timed_since_ = never;
    Sequence timed_end_;
    bool has_sample_ = false;
};

}  // namespace levee::tcp
