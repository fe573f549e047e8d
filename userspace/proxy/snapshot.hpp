// One version of the settings, bound to one worker's servers.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "proxy/settings.hpp"
#include "proxy/upstream.hpp"

namespace levee::proxy {

// A request holds the snapshot that it began with until it ends. All workers share the settings,
// but each has its own snapshot of them, so that taking hold of one writes to no shared line.
struct Snapshot {
    // The upstream of the first route that matches, or null.
    [[nodiscard]] Upstream* route(std::string_view host, std::string_view path);

    // The server that goes by these names, or null.
    [[nodiscard]] std::shared_ptr<Server> find_server(std::string_view upstream_name,
                                                      const Endpoint& address) const;

    std::shared_ptr<const Settings> settings;
    std::vector<Upstream> upstreams;
};

}  // namespace levee::proxy
