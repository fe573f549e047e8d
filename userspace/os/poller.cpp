// The calls behind Poller.
#include "os/poller.hpp"

#include <algorithm>
#include <span>

namespace levee::os {

Poller::Poller() : epoll_(Descriptor::checked(epoll_create1(EPOLL_CLOEXEC), "create a poller")) {}

bool Poller::watch(int descriptor, std::uint32_t events, Watcher* watcher) const {
    epoll_event event{.events = events, .data = {.ptr = watcher}};
    return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

void Poller::unwatch(int descriptor) const {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

void Poller::wait(Duration timeout) {
    const auto milliseconds =
        std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Duration>(timeout, 0s, 1h));
    count_ = std::max(0, epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                                    static_cast<int>(milliseconds.count())));
}

void Poller::dispatch() {
    for (const epoll_event& event : std::span(events_).first(count_)) {
        if (auto* const watcher = static_cast<Watcher*>(event.data.ptr)) {
            watcher->on_events(event.events);
        }
    }
}

}  // namespace levee::os
