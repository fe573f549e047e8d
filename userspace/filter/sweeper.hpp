// Deletes the flows that no worker will: those never claimed, and those of dead engines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "levee/flow.h"
#include "os/descriptor.hpp"

namespace levee::filter {

class Sweeper {
public:
    static constexpr std::size_t slice_flows = 16384;

    // How long a dead engine's flows stay, so that a client that speaks again is told by a reset.
    static constexpr Duration reset_period = 2min;

    Sweeper(os::Descriptor flows, std::uint32_t generation, Instant generation_began);

    // Looks at the next slice of the map, and returns how many flows it deleted.
    std::size_t sweep(Instant now);

private:
    std::size_t read_slice();
    [[nodiscard]] bool is_stale(const levee_flow& flow, Instant now, bool is_crowded) const;

    os::Descriptor flows_;
    std::size_t capacity_;
    std::uint32_t generation_;
    Instant generation_began_;

    std::optional<std::uint32_t> cursor_;  // the kernel's; nothing between passes
    std::size_t seen_this_pass_ = 0;
    std::size_t seen_last_pass_ = 0;
    std::vector<levee_flow_key> keys_;
    std::vector<levee_flow> values_;
};

}  // namespace levee::filter
