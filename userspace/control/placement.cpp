// The defaults that depend on the machine.
#include "control/placement.hpp"

#include <algorithm>
#include <map>

namespace levee::control {

std::vector<unsigned> place_workers(std::span<const std::optional<unsigned>> interrupt_cpus,
                                    std::span<const unsigned> chosen,
                                    std::span<const unsigned> allowed) {
    std::vector<unsigned> cpus(interrupt_cpus.size());
    if (!chosen.empty()) {
        for (std::size_t id = 0; id < cpus.size(); ++id) cpus[id] = chosen[id % chosen.size()];
        return cpus;
    }

    std::map<unsigned, std::size_t> load;
    for (const unsigned cpu : allowed) load[cpu] = 0;
    const std::size_t fair_load = (cpus.size() + allowed.size() - 1) / allowed.size();
    std::vector<std::size_t> unplaced;
    for (std::size_t id = 0; id < cpus.size(); ++id) {
        const auto beside = load.find(interrupt_cpus[id].value_or(~0U));
        if (beside == load.end() || beside->second == fair_load) {
            unplaced.push_back(id);
            continue;
        }
        cpus[id] = beside->first;
        ++beside->second;
    }
    for (const std::size_t id : unplaced) {
        const auto lightest =
            std::ranges::min_element(load, {}, [](auto entry) { return entry.second; });
        cpus[id] = lightest->first;
        ++lightest->second;
    }
    return cpus;
}

TransportChoice choose_transport(const config::ListenerSettings& listener, bool has_interfaces) {
    using enum config::Transport;
    if (listener.transport) return {*listener.transport, {}};
    if (!has_interfaces) return {kernel, "no interface is named"};
    if (listener.address.address.is_loopback()) return {kernel, "loopback passes no interface"};
    return {xdp, {}};
}

std::vector<Endpoint> expand_wildcard(const Endpoint& listener, std::span<const Address> host) {
    if (!listener.address.is_unspecified()) return {listener};
    std::vector<Endpoint> endpoints;
    for (const Address& address : host) {
        if (!address.is_loopback() && (address.is_v4() || !listener.address.is_v4())) {
            endpoints.push_back({address, listener.port});
        }
    }
    return endpoints;
}

}  // namespace levee::control
