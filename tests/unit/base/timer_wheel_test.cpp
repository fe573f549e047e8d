// The timer wheel, by example and against a plain list of deadlines.
#include "base/timer_wheel.hpp"

#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "support/catch.hpp"

namespace levee {
namespace {

constexpr Instant start(1000s);

class Alarm final : public Timer {
public:
    std::function<void()> action = [] {};
    unsigned rings = 0;

private:
    void on_deadline() override {
        ++rings;
        const std::function<void()> copy = action;  // it may destroy this
        copy();
    }
};

TEST_CASE("a timer fires once, at its deadline and not before") {
    const Duration delay = GENERATE(as<Duration>{}, 1ms, 63ms, 64ms, 65ms, 4096ms, 75s, 24h * 3650);
    TimerWheel wheel(start);
    Alarm alarm;
    CHECK(wheel.next_deadline() == never);
    wheel.set_after(alarm, delay);

    wheel.advance(start + delay - 1ns);
    CHECK(alarm.rings == 0);
    wheel.advance(start + delay);
    CHECK(alarm.rings == 1);
    CHECK(alarm.deadline() == never);
    CHECK(wheel.next_deadline() == never);
}

TEST_CASE("a deadline in the past fires at the next tick") {
    TimerWheel wheel(start);
    Alarm alarm;
    wheel.set(alarm, GENERATE(Instant(start), start - 1s, Instant(), start - 24h, Instant::min()));
    CHECK(wheel.next_deadline() == start + 1ms);
    wheel.advance(start + 1ms);
    CHECK(alarm.rings == 1);
}

TEST_CASE("a timer that keeps asking for the present does not hold the wheel") {
    TimerWheel wheel(start);
    Alarm alarm;
    alarm.action = [&] {
        REQUIRE(alarm.rings <= 8);  // once on each level of the wheel
        wheel.set(alarm, wheel.now());
    };
    wheel.set_after(alarm, 1ms);
    wheel.advance(start + 1h);
    CHECK(alarm.rings >= 1);
    CHECK(wheel.next_deadline() == start + 1h + 1ms);
}

TEST_CASE("sleeping until the next deadline reaches a distant timer in a few wake-ups") {
    TimerWheel wheel(start);
    Alarm alarm;
    wheel.set_after(alarm, 24h + 7ms);
    for (unsigned wakes = 0; alarm.rings == 0; ++wakes) {
        REQUIRE(wakes < 8);
        wheel.advance(wheel.next_deadline());
    }
    CHECK(wheel.now() == start + 24h + 7ms);
}

// Sets, cancels and destroys timers at random, also from inside the timers that fire.
class Trial {
public:
    explicit Trial(unsigned seed) : random_(seed), wheel_(start + span()), entries_(100) {}

    void step() {
        for (auto changes = random_() % 8; changes > 0; --changes) change_one();

        const Instant wake = wheel_.next_deadline();
        for (const Entry& entry : entries_) {
            if (entry.deadline != never && wake > entry.latest) FAIL("the wheel would oversleep");
        }
        const bool sleeps = wake != never && random_() % 2 == 0;
        wheel_.advance(sleeps ? wake : wheel_.now() + span() / 16);
        for (const Entry& entry : entries_) {
            if (entry.deadline != never && wheel_.now() >= entry.latest) FAIL("a timer is late");
        }
    }

    unsigned fired = 0;

private:
    struct Entry {
        std::unique_ptr<Alarm> alarm;
        Instant deadline = never;
        Instant latest = never;
    };

    // From nanoseconds to weeks, and often a whole number of ticks.
    Duration span() {
        const Duration length(random_() >> (13 + random_() % 40));
        return random_() % 4 == 0 ? length - length % 1ms : length;
    }

    void change_one() {
        Entry& entry = entries_[random_() % entries_.size()];
        const auto choice = random_() % 10;
        if (choice == 0 || entry.alarm == nullptr) {
            entry = {std::make_unique<Alarm>()};
            entry.alarm->action = [this, &entry] { on_fired(entry); };
        } else if (choice == 1) {
            wheel_.set(*entry.alarm, entry.deadline = never);
        } else {
            entry.deadline = choice == 2 ? wheel_.now() - span() : wheel_.now() + span();
            entry.latest = std::max(entry.deadline, wheel_.now()) + 1ms;
            wheel_.set(*entry.alarm, entry.deadline);
        }
    }

    void on_fired(Entry& entry) {
        if (wheel_.now() < entry.deadline) FAIL("a timer fired early, twice or once cancelled");
        entry.deadline = never;
        ++fired;
        if (random_() % 2 == 0) change_one();
    }

    std::mt19937_64 random_;
    TimerWheel wheel_;
    std::vector<Entry> entries_;
};

TEST_CASE("no timer is early, late or lost, whatever is done to it") {
    const unsigned seed = GENERATE(range(0U, 30U));
    CAPTURE(seed);
    Trial trial(seed);
    for (unsigned step = 0; step < 3000; ++step) trial.step();
    CHECK(trial.fired > 1000);
}

}  // namespace
}  // namespace levee
