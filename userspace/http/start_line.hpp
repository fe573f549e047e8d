// What the parts of a start line mean. Each is a slice of the message that starts at `message`,
// and the parser has checked its alphabet.
#pragma once

#include <string_view>

#include "http/error.hpp"
#include "http/head.hpp"
#include "http/limits.hpp"

namespace levee::http {

Error interpret_version(HeadLayout& head, std::string_view version);

Error interpret_target(HeadLayout& head, const char* message, std::string_view target,
                       Alphabets allowed);

Error interpret_status_line(HeadLayout& head, const char* message, std::string_view line);

// The host in "host" or "host:port"; empty if either is ill-formed.
std::string_view host_of(std::string_view authority);

}  // namespace levee::http
