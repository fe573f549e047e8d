// The phases of loss recovery.
#include "tcp/recovery.hpp"

#include <algorithm>

namespace levee::tcp {
namespace {

constexpr unsigned duplicate_threshold = 3;

}  // namespace

void Recovery::on_duplicate(const Flight& flight, Congestion& congestion) {
    // After a timeout everything is sent again, and duplicates only echo that (RFC 6582 4).
    if (phase_ == Phase::after_timeout) return;

    departed_bytes_ = std::min(departed_bytes_ + segment_bytes_, flight.size());
    if (phase_ == Phase::open && ++duplicates_ == duplicate_threshold) {
        phase_ = Phase::fast_recovery;
        recovery_end_ = flight.end;
        has_hole_to_fill_ = true;
        congestion.on_loss(flight.size());
    }
}

void Recovery::on_acknowledged(std::size_t length_bytes, const Flight& flight,
                               Congestion& congestion) {
    duplicates_ = 0;
    if (phase_ != Phase::fast_recovery) congestion.on_acknowledged(length_bytes);
    if (flight.begin >= recovery_end_) phase_ = Phase::open;

    // A partial acknowledgment points at the next hole (RFC 6582 3.2). All that it covers, but for
    // the segment that was sent again, had been counted as departed.
    has_hole_to_fill_ = phase_ == Phase::fast_recovery;
    const std::size_t counted = length_bytes - std::min<std::size_t>(length_bytes, segment_bytes_);
    departed_bytes_ = has_hole_to_fill_ ? departed_bytes_ - std::min(departed_bytes_, counted) : 0;
}

void Recovery::on_timeout(const Flight& flight, Congestion& congestion) {
    congestion.on_timeout(flight.size());
    phase_ = Phase::after_timeout;
    // The echoes of needless retransmissions can acknowledge as much as the whole flight.
    recovery_end_ = flight.end + 1;
    departed_bytes_ = 0;
    duplicates_ = 0;
    has_hole_to_fill_ = false;
}

}  // namespace levee::tcp
