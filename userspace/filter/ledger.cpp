// A batch writes its claims and then its releases, so a claim must first undo any earlier release.
#include "filter/ledger.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/time.hpp"
#include "filter/map.hpp"

namespace levee::filter {
namespace {

// Returns how many were refused.
std::size_t write_flows(int flows, std::span<const levee_flow_key> keys, const levee_flow& value) {
    std::array<levee_flow, FlowLedger::batch_flows> values;
    std::fill_n(values.begin(), keys.size(), value);

    std::size_t failures = 0;
    while (!keys.empty()) {
        auto count = static_cast<std::uint32_t>(keys.size());
        if (bpf_map_update_batch(flows, keys.data(), values.data(), &count, nullptr) == 0) break;
        // The kernel stops at the first failure and sets `count`, unless it refuses the whole call.
        if (count >= keys.size()) return failures + keys.size();
        ++failures;
        keys = keys.subspan(count + 1);
    }
    return failures;
}

}  // namespace

void publish_socket(int sockets, unsigned queue, int socket) {
    if (bpf_map_update_elem(sockets, &queue, &socket, BPF_ANY) != 0) {
        throw_errno("give an AF_XDP socket to the filter");
    }
}

FlowLedger::FlowLedger(int flows, std::uint32_t generation, unsigned queue)
    : flows_(flows),
      claimed_{.generation = generation, .queue = static_cast<std::uint16_t>(queue), .claimed = 1} {
}

void FlowLedger::claim(const levee_flow_key& key) {
    const auto undone = std::ranges::remove_if(
        std::span(releases_).first(release_count_),
        [&](const levee_flow_key& other) { return std::memcmp(&key, &other, sizeof key) == 0; });
    release_count_ -= undone.size();

    claims_[claim_count_++] = key;
    if (claim_count_ == batch_flows) write();
}

void FlowLedger::release(const levee_flow_key& key) {
    releases_[release_count_++] = key;
    if (release_count_ == batch_flows) write();
}

std::size_t FlowLedger::flush() {
    write();
    return std::exchange(failures_, 0);
}

void FlowLedger::write() {
    if (const std::size_t count = std::exchange(claim_count_, 0)) {
        claimed_.admitted_ns = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
        failures_ += write_flows(flows_, std::span(claims_).first(count), claimed_);
    }
    if (const std::size_t count = std::exchange(release_count_, 0)) {
        failures_ += delete_flows(flows_, std::span(releases_).first(count));
    }
}

}  // namespace levee::filter
