// When turns are spaced out, and when they must not be.
#include "engine/moderation.hpp"

#include "support/catch.hpp"

namespace levee::engine {
namespace {

struct Load {
    // A turn for each request.
    void run(Duration length, Duration between_requests, std::size_t in_flight) {
        for (const Instant end = now + length; now < end;) {
            now += between_requests;
            moderation.note_turn(now, ++requests, in_flight);
        }
    }

    Moderation moderation;
    Instant now{1h};
    std::uint64_t requests = 0;
};

TEST_CASE_METHOD(Load, "many frequent requests are gathered, for the rest of the period") {
    run(30ms, 20us, 256);
    CHECK(moderation.pause(now + 20us) == 80us);
    CHECK(moderation.pause(now + 60us) == 0us);
    CHECK(moderation.pause(now + 1s) == 0us);

    SECTION("until they become few") {
        run(30ms, 20us, 15);
    }
    SECTION("until they become rare") {
        run(30ms, 200us, 256);
    }
    SECTION("until a silence") {
        run(1s, 1s, 256);
    }
    CHECK(moderation.pause(now) == 0us);
}

TEST_CASE_METHOD(Load, "one client that asks back to back never waits") {
    for (int turn = 0; turn < 5000; ++turn) {
        run(10us, 10us, 1);
        REQUIRE(moderation.pause(now) == 0us);
    }
}

}  // namespace
}  // namespace levee::engine
