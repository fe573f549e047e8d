// Moving frames between the four rings. setup.cpp makes them.
#include "xsk/socket.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

namespace levee::xsk {
namespace {

// In copy mode one kick may send as few as 32 frames. This bound lets receiving have its turn.
constexpr int max_kicks = 16;

std::uint32_t load(const std::uint32_t* index) {
    return __atomic_load_n(index, __ATOMIC_ACQUIRE);
}

}  // namespace

void Socket::recycle(std::uint32_t first, std::uint32_t count) {
    std::uint32_t position = 0;
    [[maybe_unused]] const std::uint32_t reserved =
        xsk_ring_prod__reserve(&fill_, count, &position);
    assert(reserved == count);
    for (std::uint32_t index = 0; index < count; ++index) {
        const std::uint64_t offset = xsk_ring_cons__rx_desc(&rx_, first + index)->addr;
        *xsk_ring_prod__fill_addr(&fill_, position + index) = offset & ~(frame_bytes - 1);
    }
    xsk_ring_cons__release(&rx_, count);
    xsk_ring_prod__submit(&fill_, count);
}

// Completions may come in any order, so frames are freed by their address.
void Socket::reap() {
    std::uint32_t first = 0;
    const std::uint32_t count = xsk_ring_cons__peek(&completions_, tx_frames, &first);
    if (count == 0) return;
    for (std::uint32_t index = 0; index < count; ++index) {
        const std::uint64_t offset = *xsk_ring_cons__comp_addr(&completions_, first + index);
        free_[free_count_++] = static_cast<std::uint32_t>(offset);
    }
    xsk_ring_cons__release(&completions_, count);
}

bool Socket::has_unsent() const {
    return load(tx_.consumer) != tx_.cached_prod;
}

bool Socket::flush() {
    if (unpublished_ != 0) xsk_ring_prod__submit(&tx_, std::exchange(unpublished_, 0));
    if (xsk_ring_prod__needs_wakeup(&fill_) != 0) {
        recvfrom(descriptor_, nullptr, 0, MSG_DONTWAIT, nullptr, nullptr);
    }

    // Under zero-copy a kick only wakes the driver, which then sends by itself.
    bool can_send = true;
    for (int kicks = is_zero_copy_ ? 1 : max_kicks;
         kicks > 0 && can_send && has_unsent() && xsk_ring_prod__needs_wakeup(&tx_) != 0; --kicks) {
        // EAGAIN is a spent budget or a busy driver, and EBUSY a frame that the driver dropped.
        // Anything else, such as a link that is down, would not be cured by spinning.
        can_send = sendto(descriptor_, nullptr, 0, MSG_DONTWAIT, nullptr, 0) == 0 ||
                   errno == EAGAIN || errno == EBUSY;
    }
    reap();
    return can_send && has_unsent();
}

memory::Usage Socket::frame_usage() const {
    // The kernel has been given every RX frame once, and again for each that has come back.
    const std::uint32_t receiving = load(rx_.producer) - (fill_.cached_prod - rx_frames);
    const std::uint32_t completed = load(completions_.producer) - completions_.cached_cons;
    const std::uint32_t sending = tx_frames - free_count_ - completed;
    return {.used = receiving + sending, .limit = rx_frames + tx_frames};
}

Statistics Socket::statistics() const {
    xdp_statistics counts{};
    socklen_t length_bytes = sizeof counts;
    getsockopt(descriptor_, SOL_XDP, XDP_STATISTICS, &counts, &length_bytes);
    return {
        .rx_dropped = counts.rx_dropped,
        .rx_ring_full = counts.rx_ring_full,
        .fill_ring_empty = counts.rx_fill_ring_empty_descs,
        .rx_invalid = counts.rx_invalid_descs,
        .tx_invalid = counts.tx_invalid_descs,
    };
}

}  // namespace levee::xsk
