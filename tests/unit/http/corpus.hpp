// Heads, good and bad, each with the answer that it must get.
#pragma once

#include <string>
#include <vector>

#include "unit/http/plain.hpp"

namespace levee::http {

struct Sample {
    plain::Kind kind = plain::Kind::request;
    std::string bytes;
    Limits limits;

    // A good one has a summary: "METHOD target (authority) (host)" or "status (reason)", and then
    // whatever sets it apart from a kept-alive HTTP/1.1 message without a body.
    std::string summary;

    // A bad one has these.
    Error error = Error::none;
    unsigned status = 0;
};

const std::vector<Sample>& corpus();

}  // namespace levee::http
