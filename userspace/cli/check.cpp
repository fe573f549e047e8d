// `levee check`: judges a settings file without touching the host.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "control/json.hpp"

namespace levee::cli {
namespace {

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void check(const CheckOptions& options) {
    const config::Settings settings = config::load(options.file);
    if (options.json) return fmt::print("{}", control::to_json(settings));
    fmt::print("{}: ok ({}, {}, {})\n", options.file,
               counted(settings.listeners.size(), "listener"),
               counted(settings.proxy.upstreams.size(), "upstream"),
               counted(settings.proxy.routes.size(), "route"));
}

}  // namespace levee::cli
