// The command line, and the exit status. This is the one user of CLI11, which is slow to compile.
#include <CLI/CLI.hpp>

#include <cstdio>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "config/spelling.hpp"

namespace levee::cli {
namespace {

enum ExitStatus { done = 0, failed = 1, bad_usage = 2 };

constexpr const char* footer = R"(Examples:
  levee run --listen 127.0.0.1:8000 --upstream 127.0.0.1:8080
  sudo levee run --dev eth0 --listen 203.0.113.10:80 --upstream 127.0.0.1:8080
  sudo levee stats --dev eth0

`levee COMMAND --help` lists a command's options.
Exit status: 0 done, 1 failed, 2 bad usage or bad settings.)";

// Adds a command that calls `action` with the options that it returns, once they are filled in.
template <typename Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& program, const std::string& name,
                                           const std::string& summary,
                                           void (*action)(const Options&)) {
    const auto options = std::make_shared<Options>();
    CLI::App& command = *program.add_subcommand(name, summary);
    command.group("Commands")->callback([options, action] { action(*options); });
    return {command, *options};
}

CLI::Option* add_file(CLI::App& command, std::string& file) {
    return command.add_option("-c,--config", file, "Settings file (default " + file + ")")
        ->option_text("FILE");
}

// One value each time that it is given.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& value,
                          std::vector<std::string>& values, const std::string& help) {
    return command.add_option(name, values, help + "; may be repeated")
        ->allow_extra_args(false)
        ->option_text(value);
}

void add_choice_of_interface(CLI::App& command, std::optional<std::string>& interface) {
    const auto store = [&interface](const std::string& name) { interface = name; };
    command.add_option_function<std::string>("--dev", store, "Which one, if there are several")
        ->option_text("IFACE");
}

void add_run(CLI::App& program) {
    auto [command, options] = add_command(program, "run", "Serve, in the foreground", run);
    CLI::Option* const file = add_file(command, options.file);
    add_repeated(command, "--dev", "IFACE", options.arguments.interfaces,
                 "Attach the filter here, and serve over AF_XDP")
        ->excludes(file);
    add_repeated(command, "--listen", "ADDRESS:PORT", options.arguments.listeners,
                 "Accept clients here (\":80\" is every address)")
        ->excludes(file);
    add_repeated(command, "--upstream", "ADDRESS:PORT", options.arguments.servers,
                 "Send requests to this server")
        ->excludes(file);
    command.footer("Give either a file, or --listen and --upstream.");
}

void add_check(CLI::App& program) {
    auto [command, options] = add_command(program, "check", "Check a settings file", check);
    add_file(command, options.file);
    command.add_flag("--json", options.json, "Print the settings, with their defaults");
}

void add_status(CLI::App& program) {
    auto [command, options] =
        add_command(program, "status", "Show the filter, the listeners and the workers", status);
    add_choice_of_interface(command, options.interface);
    command.add_flag("--json", options.json, "Print JSON");
}

void add_stats(CLI::App& program) {
    auto [command, options] = add_command(program, "stats", "Show the counters", stats);
    add_choice_of_interface(command, options.interface);
    CLI::Option* const json = command.add_flag("--json", options.json, "Print JSON");
    CLI::Option* const prometheus =
        command.add_flag("--prometheus", options.prometheus, "Print Prometheus text");
    // A blank text keeps "Excludes: ..." out of the help.
    json->excludes(prometheus->option_text(" "))->option_text(" ");
}

void add_detach(CLI::App& program) {
    auto [command, options] =
        add_command(program, "detach", "Remove the filter from interfaces", detach);
    command.add_option("IFACE", options.interfaces, "Where no engine runs")->option_text("...");
    const auto append = [&names = options.interfaces](const std::vector<std::string>& more) {
        names.insert(names.end(), more.begin(), more.end());
    };
    command.add_option_function<std::vector<std::string>>("--dev", append, "The same as IFACE")
        ->option_text("IFACE");
}

std::string explain(CLI::App& program, const CLI::ParseError& error) {
    if (const auto chosen = program.get_subcommands(); !chosen.empty()) {
        return std::string(error.what()) + "; see `levee " + chosen[0]->get_name() + " --help`";
    }
    const std::vector<std::string> words = program.remaining();
    if (words.empty()) return "name a command; `levee --help` lists them";
    if (words[0].starts_with('-')) return "unknown option " + words[0] + "; see `levee --help`";

    std::vector<std::string_view> names;
    for (const CLI::App* const command : program.get_subcommands({})) {
        names.emplace_back(command->get_name());
    }
    return "unknown command \"" + words[0] + "\"; " + config::suggest(words[0], names);
}

void execute(int count, char** arguments) {
    CLI::App program("Levee is an HTTP reverse proxy on XDP and AF_XDP.", "levee");
    program.set_help_flag("-h,--help", "Print this help");
    program.set_version_flag("--version", "levee " LEVEE_VERSION)->description("Print the version");
    program.get_formatter()->label("SUBCOMMAND", "COMMAND");
    program.get_formatter()->column_width(28);
    for (const auto add : {add_run, add_check, add_status, add_stats, add_detach}) add(program);
    program.require_subcommand(1)->footer(footer);

    try {
        program.parse(count, arguments);
    } catch (const CLI::Success& request) {
        program.exit(request);
    } catch (const CLI::ParseError& error) {
        throw UsageError(explain(program, error));
    }
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw_errno("write the result");
}

int report(const std::exception& error, ExitStatus status) {
    std::fprintf(stderr, "levee: %s\n", error.what());
    return status;
}

}  // namespace
}  // namespace levee::cli

int main(int count, char** arguments) {
    using namespace levee::cli;
    try {
        execute(count, arguments);
        return done;
    } catch (const levee::UsageError& error) {
        return report(error, bad_usage);
    } catch (const std::exception& error) {
        return report(error, failed);
    }
}
