// `levee run`: serves in the foreground until told to stop.
#include "cli/commands.hpp"
#include "control/supervisor.hpp"

namespace levee::cli {

void run(const RunOptions& options) {
    const auto& [interfaces, listeners, servers] = options.arguments;
    const bool uses_file = interfaces.empty() && listeners.empty() && servers.empty();
    control::supervise(uses_file ? config::load(options.file)
                                 : config::from_arguments(options.arguments));
}

}  // namespace levee::cli
