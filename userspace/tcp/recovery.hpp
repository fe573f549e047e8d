// Finding losses from acknowledgments: NewReno (RFC 6582) with limited transmit (RFC 3042).
#pragma once

#include <cstddef>
#include <cstdint>

#include "tcp/congestion.hpp"
#include "tcp/sequence.hpp"

namespace levee::tcp {

// What has been sent and not acknowledged.
struct Flight {
    Sequence begin;  // SND.UNA
    Sequence end;    // the highest SND.NXT so far

    [[nodiscard]] std::size_t size() const { return end - begin; }
    [[nodiscard]] bool empty() const { return begin == end; }
    [[nodiscard]] bool admits(Sequence acknowledgment) const {
        return acknowledgment - begin <= size();
    }
};

// Where the RFC inflates the window for each duplicate, this counts the bytes that have left the
// network. The result is the same, and selective acknowledgments would give the same count.
class Recovery {
public:
    explicit Recovery(std::size_t segment_bytes)
        : segment_bytes_(static_cast<std::uint32_t>(segment_bytes)) {}

    // Bytes of the flight that have reached the peer beyond a hole.
    [[nodiscard]] std::size_t departed_bytes() const { return departed_bytes_; }

    // Whether the first segment of the flight is taken as lost and has yet to be sent again.
    [[nodiscard]] bool has_hole_to_fill() const { return has_hole_to_fill_; }
    void on_hole_filled() { has_hole_to_fill_ = false; }

    void on_duplicate(const Flight& flight, Congestion& congestion);

    // `flight` is what remains.
    void on_acknowledged(std::size_t length_bytes, const Flight& flight, Congestion& congestion);

    void on_timeout(const Flight& flight, Congestion& congestion);

private:
    enum class Phase : std::uint8_t { open, fast_recovery, after_timeout };

    std::uint32_t segment_bytes_;
    std::size_t departed_bytes_ = 0;
    Sequence recovery_end_;  // a phase lasts until this is acknowledged
    Phase phase_ = Phase::open;
    std::uint8_t duplicates_ = 0;
    bool has_hole_to_fill_ = false;
};

}  // namespace levee::tcp
