// Time as values. Protocol code is handed these, and reads no clock.
#pragma once

#include <chrono>

namespace levee {

using namespace std::chrono_literals;

// CLOCK_MONOTONIC, which is also what BPF programs read.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;

inline constexpr Instant never = Instant::max();

}  // namespace levee
