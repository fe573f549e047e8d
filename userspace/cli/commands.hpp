// The commands, each in a file of its own. They print results, and throw when they fail.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/load.hpp"

namespace levee::cli {

struct RunOptions {
    std::string file{config::default_path};  // unless there are arguments
    config::Arguments arguments;
};

struct CheckOptions {
    std::string file{config::default_path};
    bool json = false;
};

struct StatusOptions {
    std::optional<std::string> interface;
    bool json = false;
};

struct StatsOptions {
    std::optional<std::string> interface;
    bool json = false;
    bool prometheus = false;
};

struct DetachOptions {
    std::vector<std::string> interfaces;
};

void run(const RunOptions& options);
void check(const CheckOptions& options);
void status(const StatusOptions& options);
void stats(const StatsOptions& options);
void detach(const DetachOptions& options);

}  // namespace levee::cli
