// Buffer chains: their bytes against std::string, and the memory that they hold.
#include "memory/chain.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "support/catch.hpp"

namespace levee::memory {
namespace {

// What the links at the two ends may waste.
constexpr std::size_t slack_bytes = 3 * 64 * kibibyte;

std::size_t held_bytes(const PageCache& pages) {
    return pages.usage().used * page_bytes;
}

std::string contents(const Chain& chain) {
    std::string bytes(chain.size(), '\0');
    chain.copy_out(0, bytes);
    return bytes;
}

struct Chains {
    Arena arena;
    PageCache pages{arena, 16 * mebibyte};
    Chain source{pages};
    Chain chain{pages};
};

TEST_CASE_METHOD(Chains, "an empty chain holds no memory") {
    REQUIRE(chain.append(""));
    REQUIRE_FALSE(chain.reserve(100).empty());
    chain.commit(0);
    CHECK(held_bytes(pages) == 0);

    REQUIRE(chain.append("abc"));
    chain.consume(3);
    CHECK(chain.front().empty());
    CHECK(held_bytes(pages) == 0);
}

TEST_CASE_METHOD(Chains, "a long chain has links of many pages") {
    for (int count = 0; count < 1000; ++count) REQUIRE(chain.append(std::string(1000, 'x')));
    std::array<std::string_view, 32> runs;
    CHECK(chain.front_runs(runs) < runs.size());
    CHECK(chain.front_runs(std::span(runs).first(2)) == 2);
}

TEST_CASE_METHOD(Chains, "whole links change hands without a copy") {
    REQUIRE(source.append(std::string(GENERATE(1, 4000, 60'000), 'x')));
    const void* const bytes = source.front().data();
    REQUIRE(chain.take(source, source.size()));
    CHECK(chain.front().data() == bytes);
    CHECK(source.empty());
}

TEST_CASE_METHOD(Chains, "a trickle of bytes holds little memory") {
    // With padding, the byte is the last in its link, as after a long chunk extension.
    const bool is_padded = GENERATE(false, true);
    const std::size_t wanted_bytes = GENERATE(4 * kibibyte, 64 * kibibyte);
    CAPTURE(is_padded, wanted_bytes);
    for (int count = 0; count < 1000; ++count) {
        const std::span<char> room = source.reserve(wanted_bytes);
        REQUIRE_FALSE(room.empty());
        source.commit(is_padded ? room.size() : 1);
        source.consume(source.size() - 1);
        REQUIRE(chain.take(source, 1));
    }
    CHECK(held_bytes(pages) <= 2 * page_bytes);
}

TEST_CASE_METHOD(Chains, "a chain settles for single pages when no larger block is free") {
    std::vector<std::byte*> all;
    while (std::byte* const page = pages.allocate(0)) all.push_back(page);
    std::ranges::sort(all);
    for (std::size_t index = 0; index < 20; index += 2) pages.release(all[index], 0);

    CHECK_FALSE(chain.append(std::string(10 * page_bytes, 'x')));
    CHECK(chain.empty());
    REQUIRE(chain.append(std::string(9 * page_bytes, 'y')));
    CHECK_FALSE(chain.pull_up(2 * page_bytes));
    CHECK(contents(chain) == std::string(9 * page_bytes, 'y'));
}

// Two chains, each beside the string that it should equal.
class Trial {
public:
    Trial(unsigned seed, std::size_t memory_bytes) : random_(seed), pages_(arena_, memory_bytes) {
        for (char& byte : noise_) byte = static_cast<char>(random_());
    }

    void step() {
        const auto index = random_() % 2;
        Side& side = sides_[index];
        const auto choice = random_() % 6;
        if (choice == 0) append(side);
        if (choice == 1) write_in_place(side);
        if (choice == 2) take(side, sides_[1 - index]);
        if (choice == 3) failures += pull_up(side) ? 0 : 1;
        if (choice >= 4) consume(side);

        std::size_t allowed_bytes = 0;
        for (const Side& each : sides_) {
            compare(each);
            if (!each.model.empty()) allowed_bytes += 4 * each.model.size() + slack_bytes;
        }
        REQUIRE(held_bytes(pages_) <= allowed_bytes);
    }

    std::size_t bytes_held_once_cleared() {
        for (Side& side : sides_) side.chain.clear();
        return held_bytes(pages_);
    }

    unsigned failures = 0;

private:
    struct Side {
        Chain chain;
        std::string model;
    };

    std::size_t length() { return random_() % (std::size_t{2} << random_() % 16); }

    // Often ends at the end of a link, or just short of it.
    std::size_t part_of(const Side& side) {
        const std::size_t edge = side.chain.front().size() - random_() % 2;
        return std::min(random_() % 3 == 0 ? edge : length(), side.model.size());
    }

    std::string_view noise(std::size_t length_bytes) {
        return std::string_view(noise_).substr(random_() % 1000, length_bytes);
    }

    void append(Side& side) {
        const std::array pieces{noise(length()), noise(0), noise(length())};
        if (side.chain.append(pieces)) {
            for (const std::string_view piece : pieces) side.model += piece;
        } else {
            ++failures;
        }
    }

    void write_in_place(Side& side) {
        const std::span<char> room = side.chain.reserve(length());
        if (room.empty()) {
            REQUIRE(pages_.usage().used == pages_.usage().limit);
            return;
        }
        const std::string_view bytes = noise(std::min(length(), room.size()));
        side.chain.commit(bytes.copy(room.data(), room.size()));
        side.model += bytes;
    }

    void take(Side& side, Side& source) {
        const std::size_t wanted = part_of(source);
        const bool succeeded = side.chain.take(source.chain, wanted);
        const std::size_t moved = side.chain.size() - side.model.size();
        REQUIRE((succeeded ? moved == wanted : moved < wanted));
        side.model += source.model.substr(0, moved);
        source.model.erase(0, moved);
        if (!succeeded) ++failures;
    }

    bool pull_up(Side& side) {
        const std::size_t wanted = std::min<std::size_t>(part_of(side), 63 * kibibyte);
        if (!side.chain.pull_up(wanted)) return false;
        REQUIRE(side.chain.front().size() >= wanted);
        return true;
    }

    void consume(Side& side) {
        const std::size_t count = random_() % 100 == 0 ? side.model.size() : part_of(side);
        side.chain.consume(count);
        side.model.erase(0, count);
    }

    void compare(const Side& side) {
        std::array<std::string_view, 256> runs;
        std::string_view rest = side.model;
        for (const std::string_view run : std::span(runs).first(side.chain.front_runs(runs))) {
            if (run.empty() || !rest.starts_with(run)) FAIL("a run is empty or has other bytes");
            rest.remove_prefix(run.size());
        }
        if (!rest.empty() || side.chain.size() != side.model.size()) FAIL("the length is wrong");

        const std::size_t offset = random_() % (side.model.size() + 1);
        const std::string expected = side.model.substr(offset, length());
        std::string copied(expected.size(), '\0');
        side.chain.copy_out(offset, copied);
        if (copied != expected) FAIL("copy_out gave other bytes");
    }

    std::mt19937 random_;
    std::string noise_ = std::string(66 * kibibyte, '\0');
    Arena arena_;
    PageCache pages_;
    std::array<Side, 2> sides_{Side{Chain(pages_), ""}, Side{Chain(pages_), ""}};
};

TEST_CASE("a chain equals a string and keeps to its bound, also when memory runs out") {
    const bool is_scarce = GENERATE(false, true);
    const unsigned seed = GENERATE(range(0U, 10U));
    CAPTURE(is_scarce, seed);
    Trial trial(seed, is_scarce ? PageCache::max_block_bytes : 16 * mebibyte);
    for (unsigned step = 0; step < 4000; ++step) trial.step();
    CHECK((trial.failures > 0) == is_scarce);
    CHECK(trial.bytes_held_once_cleared() == 0);
}

}  // namespace
}  // namespace levee::memory
