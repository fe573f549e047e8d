// Wakes a worker from another thread, at no cost in system calls while it is awake.
#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "base/units.hpp"
#include "os/descriptor.hpp"

namespace levee::engine {

// One side leaves work and then rings; the other arms and then looks for work. Each has a full
// fence between its two steps, so either the ringer sees it armed or the sleeper sees the work.
class Doorbell {
public:
    Doorbell()
        : event_(
              os::Descriptor::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event")) {}

    // To be watched edge-triggered: it is never read.
    [[nodiscard]] int descriptor() const { return event_.get(); }

    void arm() {
        is_armed_.store(true, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }

    void disarm() { is_armed_.store(false, std::memory_order_relaxed); }

    void ring() {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        if (is_armed_.load(std::memory_order_relaxed) && is_armed_.exchange(false)) {
            eventfd_write(event_.get(), 1);
        }
    }

private:
    os::Descriptor event_;
    alignas(cache_line_bytes) std::atomic<bool> is_armed_ = false;
};

}  // namespace levee::engine
