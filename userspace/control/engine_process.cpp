// Both ends of the fork. The child sends one message: its workers' reports, or an error.
#include "control/engine_process.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/time.hpp"
#include "engine/engine.hpp"
#include "os/process.hpp"

namespace levee::control {
namespace {

// Most of a start is spent on zeroing memory, of which there may be many gigabytes.
constexpr std::chrono::milliseconds start_timeout = 120s;
constexpr std::chrono::seconds stop_timeout = 3s;

constexpr char ready_tag = 'R';
constexpr char error_tag = 'E';

bool await_readable(int descriptor, std::chrono::milliseconds timeout) {
    pollfd watched{.fd = descriptor, .events = POLLIN};
    return poll(&watched, 1, static_cast<int>(timeout.count())) > 0;
}

void send_message(int channel, char tag, std::string_view body) {
    const std::string message = tag + std::string(body);
    send(channel, message.data(), message.size(), MSG_NOSIGNAL);
}

std::vector<int> descriptors_of(const engine::Plan& plan, int channel) {
    std::vector<int> descriptors{channel};
    for (const engine::WorkerPlan& worker : plan.workers) {
        descriptors.insert(descriptors.end(), worker.listeners.begin(), worker.listeners.end());
        if (worker.queue && worker.queue->generation != nullptr) {
            descriptors.push_back(worker.queue->generation->flows.get());
            descriptors.push_back(worker.queue->generation->sockets.get());
        }
    }
    return descriptors;
}

void serve(const engine::Plan& plan, int channel) {
    os::close_descriptors_except(descriptors_of(plan, channel));
    prctl(PR_SET_NAME, "levee-engine");
    const os::Descriptor signals = os::capture_signals({SIGTERM, SIGINT});

    const engine::Engine engine(plan);
    const std::span<const std::byte> reports = std::as_bytes(std::span(engine.reports()));
    send_message(channel, ready_tag,
                 {reinterpret_cast<const char*>(reports.data()), reports.size()});

    std::array watched{pollfd{.fd = channel, .events = POLLIN},
                       pollfd{.fd = signals.get(), .events = POLLIN}};
    while (poll(watched.data(), watched.size(), -1) <= 0) {
    }
    // A worker that hangs would keep the queues bound, and there may be nobody left to kill us.
    alarm(stop_timeout.count());
}

// It never unwinds into the supervisor's frames, whose destructors are not the child's to run.
[[noreturn]] void run_child(const engine::Plan& plan, int channel) {
    try {
        serve(plan, channel);
        _exit(0);
    } catch (const std::exception& error) {
        send_message(channel, error_tag, error.what());
        _exit(1);
    }
}

}  // namespace

EngineProcess::EngineProcess(const engine::Plan& plan) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw_errno("open a channel to the engine");
    }
    channel_ = os::Descriptor(ends[0]);
    {
        const os::Descriptor childs_end(ends[1]);
        pid_ = fork();
        if (pid_ < 0) throw_errno("start the engine");
        if (pid_ == 0) run_child(plan, childs_end.get());
    }
    await_report(plan.workers.size());
}

void EngineProcess::await_report(std::size_t worker_count) {
    const std::size_t report_bytes = worker_count * sizeof(engine::WorkerReport);
    std::string message(report_bytes + 4 * kibibyte, '\0');
    const ssize_t length = await_readable(channel_.get(), start_timeout)
                               ? recv(channel_.get(), message.data(), message.size(), 0)
                               : 0;
    message.resize(std::max<ssize_t>(length, 0));

    if (message.starts_with(ready_tag) && message.size() == 1 + report_bytes) {
        reports_.resize(worker_count);
        std::memcpy(reports_.data(), &message[1], report_bytes);
        return;
    }
    const std::string ending = reap();
    if (message.starts_with(error_tag)) throw Error(message.substr(1));
    throw Error(
        fmt::format("the engine {} while starting; if the host is short of memory, lower the "
                    "sizes under [memory]",
                    ending));
}

std::string EngineProcess::reap() {
    int status = 0;
    kill(pid_, SIGKILL);
    waitpid(std::exchange(pid_, 0), &status, 0);
    if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
    return fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
}

EngineProcess::~EngineProcess() {
    if (pid_ == 0) return;
    shutdown(channel_.get(), SHUT_WR);
    await_readable(channel_.get(), stop_timeout);
    reap();
}

}  // namespace levee::control
