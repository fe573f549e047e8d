// The proxy's settings, with their defaults.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/time.hpp"
#include "http/limits.hpp"

namespace levee::proxy {

struct ServerSettings {
    Endpoint address;
    unsigned weight = 1;
};

struct UpstreamSettings {
    std::string name;
    std::vector<ServerSettings> servers;  // never empty
    std::size_t connections = 256;        // to each server, from each worker
    Duration connect_timeout = 5s;
    Duration queue_timeout = 10s;     // waiting for a connection to come free
    Duration response_timeout = 60s;  // for a whole head, and between bytes of a body
    Duration idle_timeout = 30s;      // of a kept-alive connection
};

struct RouteSettings {
    std::string host;      // in lower case, without a port; "*.example.com" or empty for many
    std::string path;      // a prefix; empty for any
    std::size_t upstream;  // an index into Settings::upstreams
};

struct Settings {
    http::Limits limits;
    Duration head_timeout = 10s;      // for a whole request head
    Duration transfer_timeout = 30s;  // with no byte of a body taken or given by the client
    Duration idle_timeout = 75s;      // between requests
    std::vector<UpstreamSettings> upstreams;
    std::vector<RouteSettings> routes;  // the first match wins
};

}  // namespace levee::proxy
