// A timer is filed under the highest base-64 digit in which its tick differs from the present one.
#include "base/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace levee {
namespace {

constexpr std::uint64_t no_tick = std::numeric_limits<std::uint64_t>::max();

}  // namespace

void TimerWheel::file(Timer& timer) {
    const Tick due = tick_of(std::max(timer.deadline_, now_ + 1ns) - 1ns) + 1;
    const unsigned level = (static_cast<unsigned>(std::bit_width(due ^ tick_)) - 1) / slot_bits;
    const unsigned slot = (due >> (level * slot_bits)) % slot_count;
    timer.unlink();
    timer.filed_for_ = timer.deadline_;
    levels_[level].slots[slot].push_back(timer);
    levels_[level].occupied |= std::uint64_t{1} << slot;
}

TimerWheel::Position TimerWheel::next_position() const {
    for (unsigned level = 0; level < level_count; ++level) {
        if (levels_[level].occupied == 0) continue;
        const auto slot = static_cast<unsigned>(std::countr_zero(levels_[level].occupied));
        const unsigned shift = level * slot_bits;
        const Tick higher_digits = tick_ >> (shift + slot_bits) << slot_bits;
        return {level, slot, (higher_digits | slot) << shift};
    }
    return {0, 0, no_tick};
}

Instant TimerWheel::next_deadline() const {
    const Tick tick = next_position().tick;
    return tick == no_tick ? never : Instant(tick * tick_length);
}

void TimerWheel::advance(Instant now) {
    now_ = now;
    const Tick target = tick_of(now);
    if (target == tick_) return;

    for (Position next = next_position(); next.tick <= target; next = next_position()) {
        tick_ = next.tick;
        List<Timer> reached;
        reached.splice(levels_[next.level].slots[next.slot]);
        levels_[next.level].occupied &= ~(std::uint64_t{1} << next.slot);

        while (Timer* const timer = reached.pop_front()) {
            timer->filed_for_ = never;
            if (timer->deadline_ <= now) {
                timer->deadline_ = never;
                timer->on_deadline();
            } else if (timer->deadline_ != never) {
                file(*timer);
            }
        }
    }
    tick_ = target;
}

}  // namespace levee
