// One worker's kept-alive connections to one server, and the requests that wait for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/list.hpp"
#include "base/timer_wheel.hpp"
#include "memory/pool.hpp"
#include "proxy/settings.hpp"
#include "stream/context.hpp"
#include "stream/stream.hpp"

namespace levee::proxy {

class Server;

// A connection to a server. It watches its stream while connecting or idle. Whoever borrows it
// sets a handler of their own, until `Server::release`.
class Backend final : stream::Handler, Timer, public ListHook<Backend> {
public:
    Backend(Server& server, stream::Stream& stream);

    [[nodiscard]] stream::Stream& stream() const { return stream_; }

    // It has been used or idle, so the server may close it just as we send, through no fault.
    [[nodiscard]] bool may_be_stale() const { return may_be_stale_; }

    // Open, with nothing left over in either direction.
    [[nodiscard]] bool is_clean() const;

private:
    friend class Server;

    void on_ready() override;
    void on_deadline() override;

    Server& server_;
    stream::Stream& stream_;
    bool is_established_ = false;
    bool is_lent_ = false;
    bool may_be_stale_ = false;
};

using BackendPool = memory::Pool<Backend>;

enum class Refusal : std::uint8_t { unreachable, timed_out, no_room };

// A request in a server's queue. It stays there until it is answered or cancelled.
// Neither answer may call back into the server.
class Waiter : public ListHook<Waiter> {
public:
    virtual void on_granted(Backend& backend) = 0;
    virtual void on_refused(Refusal refusal) = 0;

protected:
    ~Waiter() = default;
};

class Server : Pinned {
public:
    Server(const stream::Context& context, stream::Dialer& dialer, BackendPool& pool,
           const Endpoint& address);
    ~Server();

    void configure(const UpstreamSettings& settings);

    [[nodiscard]] const Endpoint& address() const { return address_; }
    [[nodiscard]] std::string_view authority() const { return authority_; }
    [[nodiscard]] bool is_connected() const { return established_count_ > 0; }

    // An idle connection; or null, and the waiter is answered in its turn.
    [[nodiscard]] Backend* acquire(Waiter& waiter);
    void cancel(Waiter& waiter);

    // `has_finished`: the whole request went and the whole response came.
    void release(Backend& backend, bool has_finished, bool keep_alive);

private:
    friend class Backend;

    void on_connected(Backend& backend);
    void on_connect_failed(Backend& backend, Refusal refusal);
    void on_idle_ended(Backend& backend);

    Waiter* next_waiter();
    bool open();
    void offer(Backend& backend);
    Backend& lend(Backend& backend);
    void destroy(Backend& backend, bool is_orderly);
    void open_for_waiters();

    const stream::Context& context_;
    stream::Dialer& dialer_;
    BackendPool& pool_;
    Endpoint address_;
    std::string authority_;

    std::size_t limit_ = 0;
    Duration connect_timeout_{};
    Duration idle_timeout_{};

    List<Waiter> waiters_;
    List<Backend> idle_;  // the last was used most recently
    List<Backend> connecting_;
    std::size_t waiter_count_ = 0;
    std::size_t connecting_count_ = 0;
    std::size_t established_count_ = 0;
};

}  // namespace levee::proxy
