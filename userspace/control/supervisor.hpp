// `levee run`: the small privileged process that parses no traffic and keeps an engine running.
#pragma once

#include "config/settings.hpp"

namespace levee::control {

// Returns on SIGTERM or SIGINT. Throws if the first engine cannot start; later ones are retried.
void supervise(config::Settings settings);

}  // namespace levee::control
