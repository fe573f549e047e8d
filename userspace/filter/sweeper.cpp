// The map is read a slice at a time, so that the supervisor is never away for long.
#include "filter/sweeper.hpp"

#include <algorithm>
#include <utility>

#include "filter/map.hpp"
#include "levee/cookie.h"

namespace levee::filter {

Sweeper::Sweeper(os::Descriptor flows, std::uint32_t generation, Instant generation_began)
    : flows_(std::move(flows)),
      capacity_(describe_map(flows_).max_entries),
      generation_(generation),
      generation_began_(generation_began),
      keys_(slice_flows),
      values_(slice_flows) {}

std::size_t Sweeper::sweep(Instant now) {
    const std::size_t count = read_slice();
    seen_this_pass_ += count;
    const bool is_crowded = std::max(seen_this_pass_, seen_last_pass_) > capacity_ / 2;

    std::size_t stale = 0;
    for (std::size_t index = 0; index < count; ++index) {
        if (is_stale(values_[index], now, is_crowded)) keys_[stale++] = keys_[index];
    }
    const std::size_t deleted = stale - delete_flows(flows_.get(), std::span(keys_).first(stale));

    seen_this_pass_ -= deleted;
    if (!cursor_) seen_last_pass_ = std::exchange(seen_this_pass_, 0);
    return deleted;
}

std::size_t Sweeper::read_slice() {
    std::uint32_t next = 0;
    std::uint32_t count = slice_flows;
    const int result = bpf_map_lookup_batch(flows_.get(), cursor_ ? &*cursor_ : nullptr, &next,
                                            keys_.data(), values_.data(), &count, nullptr);
    // ENOENT comes with the last slice.
    if (result != 0 && result != -ENOENT) throw_bpf_error("read the flow map", -result);
    cursor_ = result == 0 ? std::optional(next) : std::nullopt;
    return count;
}

bool Sweeper::is_stale(const levee_flow& flow, Instant now, bool is_crowded) const {
    if (flow.generation != generation_) return is_crowded || now > generation_began_ + reset_period;

    // A worker checks the cookie again before it claims, so by now none will.
    const Instant expiry(std::chrono::nanoseconds(flow.admitted_ns + LEVEE_COOKIE_LIFETIME_NS));
    return flow.claimed == 0 && now > expiry;
}

}  // namespace levee::filter
