// Slow start, congestion avoidance and the answers to loss.
#include "tcp/congestion.hpp"

#include <algorithm>

namespace levee::tcp {

Congestion::Congestion(std::size_t segment_bytes)
    : segment_bytes_(segment_bytes), window_bytes_(initial_window_bytes()) {}

// RFC 6928.
std::size_t Congestion::initial_window_bytes() const {
    return 10 * segment_bytes_;
}

// Growth counts bytes, so that a peer gains nothing by splitting its acknowledgments.
void Congestion::on_acknowledged(std::size_t length_bytes) {
    // A window that is not being filled has not been shown to fit the path.
    if (!is_limiting_) return;

    if (window_bytes_ < threshold_bytes_) {
        window_bytes_ += std::min({length_bytes, window_bytes_, threshold_bytes_ - window_bytes_});
        return;
    }
    acknowledged_bytes_ += std::min(length_bytes, window_bytes_);
    if (acknowledged_bytes_ >= window_bytes_) {
        acknowledged_bytes_ -= window_bytes_;
        window_bytes_ += segment_bytes_;
    }
}

void Congestion::on_loss(std::size_t flight_bytes) {
    threshold_bytes_ = std::max(std::min(flight_bytes, window_bytes_) / 2, 2 * segment_bytes_);
    window_bytes_ = threshold_bytes_;
    acknowledged_bytes_ = 0;
}

// A timeout that only repeats the last leaves the threshold alone (RFC 5681 3.1).
void Congestion::on_timeout(std::size_t flight_bytes) {
    if (window_bytes_ > segment_bytes_) on_loss(flight_bytes);
    window_bytes_ = segment_bytes_;
}

// RFC 5681 4.1.
void Congestion::on_restart_after_idle() {
    window_bytes_ = std::min(window_bytes_, initial_window_bytes());
}

}  // namespace levee::tcp
