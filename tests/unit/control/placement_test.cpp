// The defaults that depend on the machine.
#include "control/placement.hpp"

#include "support/catch.hpp"

namespace levee::control {
namespace {

using Cpus = std::vector<unsigned>;
using Interrupts = std::vector<std::optional<unsigned>>;

Endpoint endpoint(std::string_view text) {
    return *Endpoint::parse(text);
}

TEST_CASE("workers go beside their interrupts while that keeps the load even") {
    const Cpus allowed{0, 1, 2, 3};
    CHECK(place_workers(Interrupts{3, 1}, {}, allowed) == Cpus{3, 1});
    CHECK(place_workers(Interrupts{2, 2, 2}, {}, allowed) == Cpus{2, 0, 1});
    CHECK(place_workers(Interrupts{std::nullopt, 0, 9}, {}, allowed) == Cpus{1, 0, 2});
    CHECK(place_workers(Interrupts(4), {}, Cpus{4, 5}) == Cpus{4, 5, 4, 5});
}

TEST_CASE("the operator's CPUs are used in turn") {
    CHECK(place_workers(Interrupts{0, 1, 0}, Cpus{7, 6}, Cpus{0, 1}) == Cpus{7, 6, 7});
}

TEST_CASE("a listener uses AF_XDP where its traffic passes an interface") {
    using enum config::Transport;
    CHECK(choose_transport({endpoint("192.0.2.1:80")}, true).transport == xdp);
    CHECK(choose_transport({endpoint(":80")}, true).transport == xdp);
    CHECK(choose_transport({endpoint("192.0.2.1:80"), kernel}, true).transport == kernel);
    CHECK(choose_transport({endpoint("192.0.2.1:80")}, false).transport == kernel);
    CHECK(choose_transport({endpoint("[::1]:80")}, true).transport == kernel);
}

TEST_CASE("a wildcard stands for the host's own addresses") {
    const Endpoint v4 = endpoint("192.0.2.1:80");
    const Endpoint v6 = endpoint("[2001:db8::1]:80");
    const std::vector host{*Address::parse("127.0.0.1"), v4.address, v6.address};

    CHECK(expand_wildcard(endpoint(":80"), host) == std::vector{v4, v6});
    CHECK(expand_wildcard(endpoint("0.0.0.0:80"), host) == std::vector{v4});
    CHECK(expand_wildcard(v6, host) == std::vector{v6});
}

}  // namespace
}  // namespace levee::control
