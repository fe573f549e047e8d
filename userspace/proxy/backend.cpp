// Opening, lending and closing connections to a server.
#include "proxy/backend.hpp"

namespace levee::proxy {

using telemetry::Counter;

Backend::Backend(Server& server, stream::Stream& stream) : server_(server), stream_(stream) {
    stream.set_handler(*this);
    stream.wake();
}

bool Backend::is_clean() const {
    return stream_.failure() == stream::Failure::none && !stream_.has_input_ended() &&
           stream_.input().empty() && stream_.output().empty();
}

void Backend::on_ready() {
    if (stream_.is_connecting() || is_lent_) return;
    if (is_established_) {
        // Bytes that answer no request would be taken for the next one's response.
        if (!is_clean()) server_.on_idle_ended(*this);
    } else if (is_clean()) {
        server_.on_connected(*this);
    } else {
        server_.on_connect_failed(*this, Refusal::unreachable);
    }
}

void Backend::on_deadline() {
    if (is_established_) {
        server_.on_idle_ended(*this);
    } else {
        server_.on_connect_failed(*this, Refusal::timed_out);
    }
}

Server::Server(const stream::Context& context, stream::Dialer& dialer, BackendPool& pool,
               const Endpoint& address)
    : context_(context),
      dialer_(dialer),
      pool_(pool),
      address_(address),
      authority_(address.to_string()) {}

Server::~Server() {
    while (Backend* const backend = idle_.pop_front()) destroy(*backend, true);
    while (Backend* const backend = connecting_.pop_front()) destroy(*backend, false);
}

void Server::configure(const UpstreamSettings& settings) {
    limit_ = settings.connections;
    connect_timeout_ = settings.connect_timeout;
    idle_timeout_ = settings.idle_timeout;
    open_for_waiters();
}

Backend* Server::acquire(Waiter& waiter) {
    // Taking the newest lets the others age out, so that only as many stay as the load needs.
    if (Backend* const backend = idle_.back()) {
        backend->ListHook<Backend>::unlink();
        return &lend(*backend);
    }
    waiters_.push_back(waiter);
    ++waiter_count_;
    open_for_waiters();
    return nullptr;
}

void Server::cancel(Waiter& waiter) {
    waiter.unlink();
    --waiter_count_;
}

Waiter* Server::next_waiter() {
    Waiter* const waiter = waiters_.front();
    if (waiter != nullptr) cancel(*waiter);
    return waiter;
}

void Server::release(Backend& backend, bool has_finished, bool keep_alive) {
    if (has_finished && keep_alive && backend.is_clean() && established_count_ <= limit_) {
        backend.may_be_stale_ = true;
        offer(backend);
        return;
    }
    destroy(backend, has_finished);
    open_for_waiters();
}

void Server::offer(Backend& backend) {
    backend.is_lent_ = false;
    backend.stream_.set_handler(backend);
    if (Waiter* const waiter = next_waiter()) {
        waiter->on_granted(lend(backend));
        return;
    }
    backend.may_be_stale_ = true;
    context_.timers.set_after(backend, idle_timeout_);
    idle_.push_back(backend);
}

Backend& Server::lend(Backend& backend) {
    backend.is_lent_ = true;
    context_.timers.set(backend, never);
    return backend;
}

// Has a connection on its way for each waiter, as far as the limit allows.
void Server::open_for_waiters() {
    while (connecting_count_ + established_count_ < limit_ && connecting_count_ < waiter_count_) {
        if (open()) continue;
        // With other connections there, the waiters will get their turn.
        if (connecting_count_ + established_count_ > 0) return;
        next_waiter()->on_refused(Refusal::no_room);
    }
}

bool Server::open() {
    stream::Stream* const stream = pool_.is_full() ? nullptr : dialer_.dial(address_);
    if (stream == nullptr) return false;

    Backend& backend = *pool_.create(*this, *stream);
    context_.timers.set_after(backend, connect_timeout_);
    connecting_.push_back(backend);
    ++connecting_count_;
    return true;
}

void Server::on_connected(Backend& backend) {
    context_.count(Counter::backend_connections);
    backend.ListHook<Backend>::unlink();
    backend.is_established_ = true;
    --connecting_count_;
    ++established_count_;
    offer(backend);
}

void Server::on_connect_failed(Backend& backend, Refusal refusal) {
    context_.count(refusal == Refusal::timed_out ? Counter::backend_timeout
                                                 : Counter::backend_unreachable);
    destroy(backend, false);
    // The failure is one waiter's, or everyone's if nothing shows that the server is alive.
    while (Waiter* const waiter = next_waiter()) {
        waiter->on_refused(refusal);
        if (is_connected()) break;
    }
    open_for_waiters();
}

void Server::on_idle_ended(Backend& backend) {
    destroy(backend, true);
}

// A reset keeps a server from taking part of a request for the whole.
void Server::destroy(Backend& backend, bool is_orderly) {
    if (is_orderly && backend.stream_.output().empty()) {
        backend.stream_.close();
    } else {
        backend.stream_.abort();
    }
    --(backend.is_established_ ? established_count_ : connecting_count_);
    pool_.destroy(backend);
}

}  // namespace levee::proxy
