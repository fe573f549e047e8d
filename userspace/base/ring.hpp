// A bounded lock-free queue from any number of threads to one.
#pragma once

#include <atomic>
#include <bit>
#include <cassert>
#include <cstddef>
#include <span>

#include "base/units.hpp"

namespace levee {

// Each slot carries the position that it is ready for, so producers contend on one word only and
// the consumer on none. Items are filled and read in place.
template <typename Item>
class Ring {
public:
    struct alignas(cache_line_bytes) Slot {
        std::atomic<std::size_t> turn;
        Item item;
    };

    // The number of slots is a power of two, and at least two.
    explicit Ring(std::span<Slot> slots) : slots_(slots) {
        assert(std::has_single_bit(slots.size()) && slots.size() > 1);
        for (std::size_t position = 0; position < slots.size(); ++position) {
            slots[position].turn.store(position, std::memory_order_relaxed);
        }
    }

    // Any thread. Calls `fill(Item&)`, unless the ring is full.
    template <typename Fill>
    [[nodiscard]] bool push(const Fill& fill) {
        std::size_t position = tail_.load(std::memory_order_relaxed);
        while (true) {
            Slot& slot = slot_at(position);
            const std::size_t turn = slot.turn.load(std::memory_order_acquire);
            if (turn < position) return false;
            if (turn > position) {
                position = tail_.load(std::memory_order_relaxed);
            } else if (tail_.compare_exchange_weak(position, position + 1,
                                                   std::memory_order_relaxed)) {
                fill(slot.item);
                slot.turn.store(position + 1, std::memory_order_release);
                return true;
            }
        }
    }

    // The consumer only. Null when the ring is empty.
    [[nodiscard]] Item* front() const {
        Slot& slot = slot_at(head_);
        return slot.turn.load(std::memory_order_acquire) == head_ + 1 ? &slot.item : nullptr;
    }

    // The consumer only, after `front` gave an item.
    void pop() {
        slot_at(head_).turn.store(head_ + slots_.size(), std::memory_order_release);
        ++head_;
    }

private:
    [[nodiscard]] Slot& slot_at(std::size_t position) const {
        return slots_[position & (slots_.size() - 1)];
    }

    std::span<Slot> slots_;
    alignas(cache_line_bytes) std::atomic<std::size_t> tail_ = 0;
    alignas(cache_line_bytes) std::size_t head_ = 0;
};

}  // namespace levee
