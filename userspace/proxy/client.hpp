// A client's connection, as a request sees it.
#pragma once

#include <string_view>

#include "base/address.hpp"
#include "base/pinned.hpp"
#include "memory/region.hpp"
#include "proxy/answer.hpp"
#include "stream/context.hpp"
#include "stream/stream.hpp"

namespace levee::proxy {

struct Client : Pinned {
    Client(const stream::Context& worker, const Date& today, stream::Stream& connection,
           stream::Handler& owner, const Address& peer)
        : context(worker),
          date(today),
          stream(connection),
          handler(owner),
          region(worker.pages),
          address(peer.format(address_text)) {}

    const stream::Context& context;
    const Date& date;
    stream::Stream& stream;
    stream::Handler& handler;  // also gets the events of the backend that serves the request
    memory::Region region;     // of the present request
    Address::TextBuffer address_text;
    std::string_view address;
};

}  // namespace levee::proxy
