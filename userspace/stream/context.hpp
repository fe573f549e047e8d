// What everything on one worker's thread shares. A simulator supplies the same things.
#pragma once

#include "base/timer_wheel.hpp"
#include "memory/arena.hpp"
#include "memory/page_cache.hpp"
#include "memory/usage.hpp"
#include "stream/scheduler.hpp"
#include "telemetry/counters.hpp"

namespace levee::stream {

struct Context {
    memory::Arena& arena;
    memory::PageCache& pages;
    TimerWheel& timers;
    Scheduler& scheduler;
    telemetry::WorkerCounters& counters;

    void count(telemetry::Counter counter) const { counters[counter].add(); }

    void publish(telemetry::PoolId pool, memory::Usage usage) const {
        counters[pool].used.set(usage.used);
        counters[pool].limit.set(usage.limit);
    }
};

}  // namespace levee::stream
