// Matching routes.
#include "proxy/snapshot.hpp"

#include "http/scan.hpp"

namespace levee::proxy {
namespace {

bool matches_host(std::string_view pattern, std::string_view host) {
    if (!pattern.starts_with('*')) {
        return pattern.empty() || http::equals_ignoring_case(pattern, host);
    }
    const std::string_view suffix = pattern.substr(1);
    return host.size() > suffix.size() &&
           http::equals_ignoring_case(suffix, host.substr(host.size() - suffix.size()));
}

}  // namespace

Upstream* Snapshot::route(std::string_view host, std::string_view path) {
    if (host.ends_with('.')) host.remove_suffix(1);
    for (const RouteSettings& route : settings->routes) {
        if (path.starts_with(route.path) && matches_host(route.host, host)) {
            return &upstreams[route.upstream];
        }
    }
    return nullptr;
}

std::shared_ptr<Server> Snapshot::find_server(std::string_view upstream_name,
                                              const Endpoint& address) const {
    for (const Upstream& upstream : upstreams) {
        if (upstream.settings().name != upstream_name) continue;
        for (const std::shared_ptr<Server>& server : upstream.servers()) {
            if (server->address() == address) return server;
        }
    }
    return nullptr;
}

}  // namespace levee::proxy
