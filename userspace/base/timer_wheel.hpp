// Timers for one thread: a hierarchical wheel with millisecond ticks.
#pragma once

#include <array>
#include <cstdint>

#include "base/list.hpp"
#include "base/time.hpp"

namespace levee {

class Timer : public ListHook<Timer> {
public:
    [[nodiscard]] Instant deadline() const { return deadline_; }

protected:
    ~Timer() = default;

private:
    friend class TimerWheel;

    // May set or destroy any timer, this one included.
    virtual void on_deadline() = 0;

    Instant deadline_ = never;
    Instant filed_for_ = never;  // the wheel looks at the timer no later than this
};

class TimerWheel {
public:
    explicit TimerWheel(Instant now) : now_(now), tick_(tick_of(now)) {}

    // The time last given to `advance`.
    [[nodiscard]] Instant now() const { return now_; }

    // Most deadlines are put off or cancelled (`never`) many times and are not reached. That is
    // one store: the timer stays where it is, and is filed again when the wheel gets there.
    void set(Timer& timer, Instant deadline) {
        timer.deadline_ = deadline;
        if (deadline < timer.filed_for_) file(timer);
    }

    void set_after(Timer& timer, Duration delay) { set(timer, now_ + delay); }

    // Fires the timers that are due: never early, and at most one tick late.
    void advance(Instant now);

    // No timer is due before this.
    [[nodiscard]] Instant next_deadline() const;

private:
    using Tick = std::uint64_t;

    static constexpr Duration tick_length = 1ms;
    static constexpr unsigned slot_bits = 6;
    static constexpr unsigned slot_count = 1U << slot_bits;
    static constexpr unsigned level_count = 8;  // covers every value of Instant

    struct Level {
        std::uint64_t occupied = 0;  // a bit for each slot that may hold a timer
        std::array<List<Timer>, slot_count> slots;
    };

    struct Position {
        unsigned level;
        unsigned slot;
        Tick tick;
    };

    static Tick tick_of(Instant time) { return time.time_since_epoch() / tick_length; }

    void file(Timer& timer);
    [[nodiscard]] Position next_position() const;

    Instant now_;
    Tick tick_;
    std::array<Level, level_count> levels_;
};

}  // namespace levee
