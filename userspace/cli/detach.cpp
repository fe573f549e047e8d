// `levee detach`: takes the filter, and with it the counters, off interfaces.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "control/run_directory.hpp"
#include "control/table.hpp"
#include "filter/filter.hpp"

namespace levee::cli {
namespace {

struct Target {
    os::Interface interface;
    os::Descriptor lock;
    std::optional<filter::Filter> filter;
};

}  // namespace

void detach(const DetachOptions& options) {
    if (options.interfaces.empty()) throw UsageError("name an interface: levee detach IFACE...");
    const auto directory = control::RunDirectory::open();

    // Whatever can refuse does so before anything is removed.
    std::vector<Target> targets;
    for (const std::string& name : options.interfaces) {
        const os::Interface interface = os::find_interface(name);
        const auto index_of = [](const Target& target) { return target.interface.index; };
        if (std::ranges::count(targets, interface.index, index_of) > 0) continue;

        targets.push_back(
            {interface, directory.lock_interface(interface), filter::Filter::find(interface)});
        if (!targets.back().filter) filter::refuse_foreign_program(interface);
    }

    for (Target& target : targets) {
        const std::string name = control::printable(target.interface.name);
        if (target.filter) {
            target.filter->detach();
            fmt::print("{}: filter detached\n", name);
        } else {
            fmt::print(stderr, "levee: nothing is attached to {}\n", name);
        }
    }
}

}  // namespace levee::cli
