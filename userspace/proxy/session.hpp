// A client's connection: one exchange after another, and the waits between them.
#pragma once

#include "base/list.hpp"
#include "base/timer_wheel.hpp"
#include "proxy/client.hpp"
#include "proxy/exchange.hpp"
#include "stream/stream.hpp"

namespace levee::proxy {

class Proxy;

// Between requests it holds no buffers and no settings.
class Session final : stream::Handler, Timer, public ListHook<Session> {
public:
    Session(Proxy& proxy, stream::Stream& stream, const Address& peer);

    // Closes or aborts the connection, and destroys the session.
    void end(Outcome outcome);

private:
    void on_ready() override;
    void on_deadline() override;

    Outcome begin_exchange();
    bool settle(Outcome outcome);
    void drop_exchange();
    [[nodiscard]] Instant next_deadline() const;

    Proxy& proxy_;
    Client client_;
    Exchange* exchange_ = nullptr;
    Instant idle_since_;
    bool has_served_ = false;
};

}  // namespace levee::proxy
