// A group of servers, and the choice between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "proxy/backend.hpp"
#include "proxy/settings.hpp"

namespace levee::proxy {

class Upstream {
public:
    // `servers` are in the order of the settings, which must outlive this.
    Upstream(const UpstreamSettings& settings, std::vector<std::shared_ptr<Server>> servers)
        : settings_(&settings), servers_(std::move(servers)), credits_(servers_.size()) {}

    [[nodiscard]] const UpstreamSettings& settings() const { return *settings_; }
    [[nodiscard]] const std::vector<std::shared_ptr<Server>>& servers() const { return servers_; }

    // Weighted round robin that interleaves the servers: each earns its weight at every turn, and
    // the richest is chosen and pays for all.
    std::size_t choose() {
        std::size_t richest = 0;
        std::int64_t total = 0;
        for (std::size_t index = 0; index < credits_.size(); ++index) {
            credits_[index] += settings_->servers[index].weight;
            total += settings_->servers[index].weight;
            if (credits_[index] > credits_[richest]) richest = index;
        }
        credits_[richest] -= total;
        return richest;
    }

private:
    const UpstreamSettings* settings_;
    std::vector<std::shared_ptr<Server>> servers_;
    std::vector<std::int64_t> credits_;
};

}  // namespace levee::proxy
