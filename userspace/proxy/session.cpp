// Starting exchanges, and acting on how they end.
#include "proxy/session.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "proxy/proxy.hpp"

namespace levee::proxy {

Session::Session(Proxy& proxy, stream::Stream& stream, const Address& peer)
    : proxy_(proxy),
      client_(proxy.context_, proxy.date_, stream, *this, peer),
      idle_since_(proxy.context_.timers.now()) {
    stream.set_handler(*this);
    client_.context.timers.set(*this, next_deadline());
}

void Session::on_ready() {
    if (client_.stream.failure() != stream::Failure::none) {
        end(Outcome::abort);
        return;
    }
    while (settle(exchange_ == nullptr ? begin_exchange() : exchange_->advance())) {
    }
}

Outcome Session::begin_exchange() {
    stream::Stream& stream = client_.stream;
    if (stream.input().empty()) return stream.has_input_ended() ? Outcome::close : Outcome::pending;
    // A client that sends requests and reads no responses gets no more of them.
    if (stream.output_room() == 0) return Outcome::pending;

    exchange_ = client_.region.create<Exchange>(client_, proxy_.snapshot_);
    if (exchange_ == nullptr) {
        client_.context.count(telemetry::Counter::shed_pages);
        return Outcome::abort;
    }
    ++proxy_.requests_begun_;
    ++proxy_.requests_in_flight_;
    return exchange_->advance();
}

// Returns whether to look for another request. If not, the session may be gone.
bool Session::settle(Outcome outcome) {
    switch (outcome) {
    case Outcome::pending:
        client_.stream.commit();
        client_.context.timers.set(*this, next_deadline());
        return false;
    case Outcome::keep_alive:
        drop_exchange();
        idle_since_ = client_.context.timers.now();
        has_served_ = true;
        return true;
    default:
        end(outcome);
        return false;
    }
}

Instant Session::next_deadline() const {
    if (exchange_ != nullptr) return exchange_->deadline();

    const Settings& settings = *proxy_.snapshot_->settings;
    if (!has_served_) return idle_since_ + settings.head_timeout;
    const Instant active_at = std::max(idle_since_, client_.stream.delivered_at());
    if (client_.stream.output().empty()) return active_at + settings.idle_timeout;
    // The connection is idle once the response has left, and nobody is woken for that.
    return std::min(active_at + settings.transfer_timeout,
                    client_.context.timers.now() + settings.idle_timeout);
}

void Session::on_deadline() {
    // Bytes may have left since the timer was set, which wakes nobody.
    if (client_.context.timers.now() < next_deadline()) {
        client_.context.timers.set(*this, next_deadline());
    } else if (exchange_ == nullptr) {
        end(client_.stream.output().empty() ? Outcome::close : Outcome::abort);
    } else if (settle(exchange_->time_out())) {
        on_ready();
    }
}

void Session::drop_exchange() {
    if (exchange_ == nullptr) return;
    std::destroy_at(std::exchange(exchange_, nullptr));
    client_.region.reset();
    --proxy_.requests_in_flight_;
}

void Session::end(Outcome outcome) {
    drop_exchange();
    if (outcome == Outcome::close) {
        client_.stream.close();
    } else {
        client_.stream.abort();
    }
    proxy_.sessions_.destroy(*this);
}

}  // namespace levee::proxy
