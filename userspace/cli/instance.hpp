// The Levee that a command is about.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/control_socket.hpp"
#include "control/run_directory.hpp"
#include "filter/filter.hpp"

namespace levee::cli {

// A supervisor with the filters of all its interfaces, or filters that have no supervisor.
struct Instance {
    std::optional<control::ControlClient> supervisor;
    std::vector<filter::Filter> filters;
};

// The one on `interface`; without that, the only supervisor, or else every filter.
// Throws if there is none, or more than one supervisor.
Instance find_instance(const control::RunDirectory& directory,
                       const std::optional<std::string>& interface);

}  // namespace levee::cli
