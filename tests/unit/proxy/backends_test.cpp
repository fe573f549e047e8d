// Keeping, sharing and choosing connections to backends, and changing the settings under them.
#include "support/catch.hpp"
#include "unit/proxy/rig.hpp"

namespace levee::proxy {
namespace {

using telemetry::PoolId;

Settings with_connections(std::size_t connections) {
    Settings settings = one_server();
    settings.upstreams[0].connections = connections;
    return settings;
}

Settings with_servers(std::vector<ServerSettings> servers) {
    Settings settings = one_server();
    settings.upstreams[0].servers = std::move(servers);
    return settings;
}

// Leaves this many connections idle, each after one request. The last is the newest.
void warm_up(Rig& rig, std::size_t count = 1) {
    for (std::size_t index = 0; index < count; ++index) rig.client(request("GET /"));
    for (std::size_t index = 0; index < count; ++index) {
        REQUIRE(rig.backend(index).take() == forwarded("GET /"));
        rig.backend(index).send(ok());
        REQUIRE(rig.clients[index].take() == relayed_ok());
    }
}

TEST_CASE("the newest idle connection serves the next client, and idle ones hold no pages") {
    Rig rig;
    warm_up(rig, 2);
    CHECK(rig.used(PoolId::pages) == 0);
    rig.client(request("GET /next"));
    CHECK(rig.backend(1).take() == forwarded("GET /next"));
    CHECK(rig.count(Counter::backend_connections) == 2);
}

TEST_CASE("a connection is not used again") {
    Rig rig;
    Peer& client = rig.client(request("GET /"));
    Peer& backend = rig.backend(0);
    backend.take();
    SECTION("when its server says so") {
        backend.send(response("200 OK", length(2) + closing) + "hi");
    }
    SECTION("with bytes behind the response") {
        backend.send(ok() + ok("stray"));
    }
    SECTION("with bytes while it is idle") {
        backend.send(ok());
        rig.settle();
        backend.send(ok("stray"));
    }
    SECTION("when it closes while idle") {
        backend.send(ok());
        rig.settle();
        backend.close();
    }
    CHECK(client.take() == relayed_ok());
    CHECK(backend.state() == State::closed);
    client.send(request("GET /next"));
    CHECK(rig.backend(1).take() == forwarded("GET /next"));
}

TEST_CASE("a connection that spoils in the same batch as a request is not given it") {
    Rig rig;
    warm_up(rig);
    Peer& client = rig.connect();
    client.send(request("POST /"));
    GENERATE(false, true) ? rig.backend(0).close() : rig.backend(0).send(ok("stray"));
    CHECK(rig.backend(1).take() == forwarded("POST /"));
    CHECK(rig.backend(0).take().empty());
    CHECK(client.take().empty());
}

TEST_CASE("a connection whose client has gone is reset, and serves nobody else") {
    Rig rig(with_connections(1));
    Peer& first = rig.client(request("GET /1"));
    rig.client(request("GET /2"));
    first.reset();
    CHECK(rig.backend(0).state() == State::reset);
    CHECK(rig.backend(1).take() == forwarded("GET /2"));
}

TEST_CASE("a safe request that meets a stale connection is sent again") {
    const std::string start = GENERATE("GET /", "HEAD /", "OPTIONS /");
    Rig rig;
    warm_up(rig);
    Peer& client = rig.client(request(start));
    CHECK(rig.backend(0).take() == forwarded(start));
    GENERATE(false, true) ? rig.backend(0).close() : rig.backend(0).reset();
    CHECK(rig.backend(1).take() == forwarded(start));
    rig.backend(1).send(ok(""));
    CHECK(client.take() == relayed_ok(""));
    CHECK(rig.count(Counter::backend_retries) == 1);
}

TEST_CASE("a spare connection goes stale too, though it has never been used") {
    Rig rig;
    rig.doors[1] = Door::ignores;
    rig.client(request("GET /")).reset();
    rig.settle();
    rig.backend(0).accept();
    rig.doors[1] = Door::accepts;
    rig.wait(20s);

    rig.client(request("GET /"));
    CHECK(rig.backend(0).take() == forwarded("GET /"));
    rig.backend(0).close();
    CHECK(rig.backend(1).take() == forwarded("GET /"));
}

TEST_CASE("a request is not sent again") {
    Rig rig;
    SECTION("if it is unsafe or has a body") {
        warm_up(rig);
        rig.client(GENERATE(request("POST /"), request("PUT /"), request("DELETE /"),
                            request("PATCH /"), request("PURGE /"),
                            request("GET /", length(2)) + "hi"));
    }
    SECTION("if the server has begun to answer") {
        warm_up(rig);
        Peer& client = rig.client(request("GET /"));
        rig.backend(0).send(GENERATE("H", "HTTP/1.1 102 Processing\r\n\r\n"));
        client.take();
    }
    SECTION("if its connection was new") {
        rig.client(request("GET /"));
    }
    rig.backend(0).close();
    CHECK(rig.clients.back().take() == own(answers::hung_up));
    CHECK(rig.dials() == 1);
    CHECK(rig.count(Counter::backend_closed) == 1);
}

TEST_CASE("a request that kills connections gets no more than three") {
    Rig rig;
    warm_up(rig, 4);
    Peer& client = rig.client(request("GET /poison"));
    for (const std::size_t index : {3, 2, 1}) {
        CHECK(rig.backend(index).take() == forwarded("GET /poison"));
        rig.backend(index).reset();
    }
    CHECK(client.take() == own(answers::hung_up));
    CHECK(rig.backend(0).take().empty());
}

TEST_CASE("past the limit on connections requests wait in order, unless their client leaves") {
    Rig rig(with_connections(2));
    for (int index = 0; index < 6; ++index) rig.client(request("GET /" + std::to_string(index)));
    CHECK(rig.dials() == 2);
    CHECK(rig.backend(0).take() == forwarded("GET /0"));
    CHECK(rig.backend(1).take() == forwarded("GET /1"));

    rig.clients[3].reset();
    rig.backend(1).send(ok("1"));
    CHECK(rig.backend(1).take() == forwarded("GET /2"));
    rig.backend(0).send(response("200 OK", length(1) + closing) + "0");
    CHECK(rig.backend(2).take() == forwarded("GET /4"));
    rig.backend(2).send(ok("4"));
    CHECK(rig.backend(2).take() == forwarded("GET /5"));

    CHECK(rig.clients[0].take() == relayed_ok("0"));
    CHECK(rig.clients[1].take() == relayed_ok("1"));
    CHECK(rig.clients[4].take() == relayed_ok("4"));
    CHECK(rig.dials() == 3);
}

TEST_CASE("a waiter that leaves just as its turn comes passes the turn on") {
    Rig rig(with_connections(1));
    for (int index = 0; index < 3; ++index) rig.client(request("GET /" + std::to_string(index)));
    rig.backend(0).send(ok());
    rig.clients[1].reset();
    CHECK(rig.backend(1).take() == forwarded("GET /2"));
}

TEST_CASE("servers take turns by weight") {
    Rig rig(with_servers({{server_at(1), 3}, {server_at(2), 1}, {server_at(3), 2}}));
    std::string ports;
    for (std::size_t index = 0; index < 12; ++index) {
        rig.client(request("GET /"));
        ports += std::to_string(rig.backend(index).address().port);
    }
    CHECK(ports == "131231131231");
}

TEST_CASE("a server that cannot be reached is passed over, by any request") {
    Rig rig(with_servers({{server_at(1)}, {server_at(2)}}));
    rig.doors[1] = GENERATE(Door::refuses, Door::ignores, Door::has_no_socket);
    Peer& client = rig.client(request("POST /", length(2)) + "hi");
    rig.wait(5s);
    Peer& backend = rig.backends.back();
    CHECK(backend.address() == server_at(2));
    CHECK(backend.take() == forwarded("POST /", length(2)) + "hi");
    backend.send(ok());
    CHECK(client.take() == relayed_ok());
    CHECK(rig.count(Counter::shed_backends) == 0);
}

TEST_CASE("when every server refuses, each is tried once and the client gets 502") {
    Rig rig(with_servers({{server_at(1)}, {server_at(2)}}));
    rig.doors = {{1, Door::refuses}, {2, Door::refuses}};
    Peer& client = rig.client(request("GET /"));
    CHECK(client.take() == own(answers::unreachable));
    CHECK(rig.count(Counter::backend_unreachable) == 2);

    rig.doors.clear();
    client.send(request("GET /"));
    CHECK(rig.backend(2).take() == forwarded("GET /"));
}

TEST_CASE("a refusal fails the whole queue only if the server has no connection") {
    Rig rig(with_connections(2));
    rig.doors[1] = Door::ignores;
    for (int index = 0; index < 4; ++index) rig.client(request("GET /"));
    const bool has_one = GENERATE(false, true);
    if (has_one) rig.backend(0).accept();
    rig.backend(1).refuse();
    CHECK(rig.clients[1].take() == own(answers::unreachable));
    CHECK(rig.clients[2].take() == (has_one ? "" : own(answers::unreachable)));
}

TEST_CASE("a request keeps the settings that it began with") {
    Rig rig;
    Peer& client = rig.client("GET / HTTP/1.1\r\n");
    Settings next = with_servers({{server_at(2)}});
    next.upstreams[0].response_timeout = 1s;
    rig.apply(next);

    client.send("Host: example.com\r\n\r\n");
    CHECK(rig.backend(0).address() == server_at(1));
    rig.wait(59s);
    rig.backend(0).send(ok());
    CHECK(client.take() == relayed_ok());
    // The old server went with the last request that knew of it.
    CHECK(rig.backend(0).state() == State::closed);

    client.send(request("GET /"));
    CHECK(rig.backend(1).address() == server_at(2));
    rig.wait(1s);
    CHECK(client.take() == own(answers::response_timeout));
}

TEST_CASE("a server keeps its connections while its name and address stay") {
    Rig rig;
    warm_up(rig);
    Settings next = with_servers({{server_at(2), 1}, {server_at(1), 5}});
    SECTION("both stay") {
        rig.apply(next);
        rig.client(request("GET /"));
        CHECK(rig.backend(0).take() == forwarded("GET /"));
    }
    SECTION("the name changes") {
        next.upstreams[0].name = "other";
        rig.apply(next);
        CHECK(rig.backend(0).state() == State::closed);
    }
}

TEST_CASE("a new limit on connections holds for requests under way") {
    Rig rig(with_connections(1));
    rig.client(request("GET /1"));
    rig.client(request("GET /2"));
    rig.apply(with_connections(2));
    CHECK(rig.backend(1).take() == forwarded("GET /2"));

    rig.apply(with_connections(1));
    rig.backend(0).send(ok());
    rig.backend(1).send(ok());
    CHECK(rig.backend(0).state() == State::closed);
    CHECK(rig.backend(1).state() == State::open);
}

TEST_CASE("stopping gives up every connection, whatever its phase") {
    Rig rig(with_connections(1));
    for (const std::string& bytes : {request("GET /"), request("GET /"), std::string("GET"),
                                     request("PUT /", length(1)), std::string()}) {
        rig.client(bytes);
    }
    rig.proxy.stop();
    for (Peer& client : rig.clients) CHECK(client.state() == State::reset);
    CHECK(rig.backend(0).state() == State::reset);
    CHECK(rig.dials() == 1);
}

}  // namespace
}  // namespace levee::proxy
