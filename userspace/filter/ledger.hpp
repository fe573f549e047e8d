// What a worker tells XDP: where its socket is, and which flows it holds. None of it needs a
// privilege, only the descriptors of a Generation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "levee/flow.h"

namespace levee::filter {

// From now until the socket closes, XDP answers SYNs on this queue and redirects its flows.
void publish_socket(int sockets, unsigned queue, int socket);

// Gathers one worker's changes to the flow map, so that a batch of them costs two system calls.
// For each key the last call wins.
class FlowLedger {
public:
    static constexpr std::size_t batch_flows = 64;

    // Borrows the descriptor.
    FlowLedger(int flows, std::uint32_t generation, unsigned queue);

    // Keeps the flow from being swept, and puts it back if it has gone.
    void claim(const levee_flow_key& key);

    // Deletes the flow. One that has gone already is no failure.
    void release(const levee_flow_key& key);

    // Returns how many changes the kernel has refused since the last call, counting those of
    // batches that filled up and went by themselves. With nothing to do it makes no system call.
    std::size_t flush();

private:
    void write();

    int flows_;
    levee_flow claimed_;
    std::size_t claim_count_ = 0;
    std::size_t release_count_ = 0;
    std::size_t failures_ = 0;
    std::array<levee_flow_key, batch_flows> claims_{};
    std::array<levee_flow_key, batch_flows> releases_{};
};

}  // namespace levee::filter
