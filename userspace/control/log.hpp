// The supervisor's log, on standard error.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <utility>

namespace levee::control {

// A log that cannot be written is no reason to stop serving.
template <typename... Arguments>
void log(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::string line = fmt::format(format, std::forward<Arguments>(arguments)...);
    std::fprintf(stderr, "levee: %s\n", line.c_str());
}

}  // namespace levee::control
