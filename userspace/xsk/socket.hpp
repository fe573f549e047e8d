// An AF_XDP socket on one queue, with its own frames and rings. One thread uses it.
#pragma once

#include <xdp/xsk.h>

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/pinned.hpp"
#include "base/units.hpp"
#include "memory/arena.hpp"
#include "memory/usage.hpp"
#include "os/interface.hpp"

namespace levee::xsk {

// The kernel's counts since the socket was made. XDP has counted lost frames as redirected.
struct Statistics {
    std::uint64_t rx_dropped = 0;  // too long for a frame, or in copy mode no frame to copy into
    std::uint64_t rx_ring_full = 0;
    std::uint64_t fill_ring_empty = 0;  // times that the kernel found no frame to receive into
    std::uint64_t rx_invalid = 0;       // either of these two is a bug of ours
    std::uint64_t tx_invalid = 0;
};

// Whether the kernel has AF_XDP, and lets a process with CAP_NET_RAW use it.
bool is_supported();

class Socket : Pinned {
public:
    static constexpr std::size_t frame_bytes = 2 * kibibyte;
    static constexpr std::uint32_t batch_frames = 64;

    // Apart, so that no amount of sending can leave the queue with nothing to receive into.
    static constexpr std::uint32_t rx_frames = 8192;
    static constexpr std::uint32_t tx_frames = 2048;

    // Needs CAP_NET_RAW and CAP_IPC_LOCK; nothing after it does. The arena must outlive it.
    Socket(memory::Arena& arena, const os::Interface& interface, unsigned queue,
           bool try_zero_copy);

    // Readable when frames wait.
    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] bool is_zero_copy() const { return is_zero_copy_; }

    // Calls `on_frame(std::span<std::uint8_t>)` for one batch, and returns its size: if that
    // is short, the ring was emptied. The frames stay valid until this returns, and no longer.
    // `on_frame` may send.
    template <typename OnFrame>
    std::size_t receive(OnFrame&& on_frame);

    // A frame to write into, which must then be submitted. Empty if all are in flight.
    std::span<std::uint8_t> acquire();

    // Queues the start of an acquired frame for the next flush.
    void submit(std::span<std::uint8_t> frame);

    // Call it on every pass of the loop. True if frames still wait to be sent: nothing will wake
    // the caller for them, so it must not sleep.
    bool flush();

    // Frames that are neither free to send from nor with the kernel to receive into.
    [[nodiscard]] memory::Usage frame_usage() const;
    [[nodiscard]] Statistics statistics() const;

private:
    struct Closer {
        void operator()(xsk_umem* umem) const { xsk_umem__delete(umem); }
        void operator()(xsk_socket* socket) const { xsk_socket__delete(socket); }
    };

    void register_frames();
    void bind(const os::Interface& interface, unsigned queue, bool try_zero_copy);
    void tune() const;
    void recycle(std::uint32_t first, std::uint32_t count);
    void reap();
    [[nodiscard]] bool has_unsent() const;

    [[nodiscard]] std::span<std::uint8_t> received(std::uint32_t position) const {
        const xdp_desc* const entry = xsk_ring_cons__rx_desc(&rx_, position);
        return frames_.subspan(entry->addr, entry->len);
    }

    std::span<std::uint8_t> frames_;
    std::span<std::uint32_t> free_;  // a stack of TX frames' offsets, so that warm ones go first
    std::uint32_t free_count_ = 0;
    std::uint32_t unpublished_ = 0;  // submitted since the last flush
    int descriptor_ = -1;
    bool is_zero_copy_ = false;

    xsk_ring_cons rx_{};
    xsk_ring_prod fill_{};
    xsk_ring_prod tx_{};
    xsk_ring_cons completions_{};
    std::unique_ptr<xsk_umem, Closer> umem_;
    std::unique_ptr<xsk_socket, Closer> socket_;
};

template <typename OnFrame>
std::size_t Socket::receive(OnFrame&& on_frame) {
    // libxdp looks for new frames only once it has given out all that it last saw.
    rx_.cached_prod = __atomic_load_n(rx_.producer, __ATOMIC_ACQUIRE);
    std::uint32_t first = 0;
    const std::uint32_t count = xsk_ring_cons__peek(&rx_, batch_frames, &first);
    if (count == 0) return 0;

    // The headers were written by a device or by another core: let the misses overlap.
    for (std::uint32_t index = 0; index < count; ++index) {
        const std::uint8_t* const start = received(first + index).data();
        __builtin_prefetch(start);
        __builtin_prefetch(start + cache_line_bytes);
    }
    for (std::uint32_t index = 0; index < count; ++index) on_frame(received(first + index));
    recycle(first, count);
    return count;
}

inline std::span<std::uint8_t> Socket::acquire() {
    if (free_count_ == 0) reap();
    if (free_count_ == 0) return {};
    return frames_.subspan(free_[--free_count_], frame_bytes);
}

inline void Socket::submit(std::span<std::uint8_t> frame) {
    assert(!frame.empty() && frame.size() <= frame_bytes);
    std::uint32_t position = 0;
    [[maybe_unused]] const std::uint32_t reserved = xsk_ring_prod__reserve(&tx_, 1, &position);
    assert(reserved == 1);
    *xsk_ring_prod__tx_desc(&tx_, position) = {
        .addr = static_cast<std::uint64_t>(frame.data() - frames_.data()),
        .len = static_cast<std::uint32_t>(frame.size()),
    };
    ++unpublished_;
}

}  // namespace levee::xsk
