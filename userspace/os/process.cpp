// The calls behind process.hpp.
#include "os/process.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>

namespace levee::os {

std::vector<unsigned> allowed_cpus() {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0) throw_errno("list the CPUs");
    std::vector<unsigned> cpus;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
    return cpus;
}

void pin_to_cpus(std::span<const unsigned> cpus) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) == 0) return;
    throw Error(
        fmt::format("cannot run on CPU {}: it is offline, absent or outside this process's "
                    "cpuset; correct `cpus` under [edge], or leave it out",
                    fmt::join(cpus, ", ")));
}

std::size_t raise_descriptor_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) throw_errno("read the limit on open files");
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void close_descriptors_except(std::vector<int> kept) {
    const auto close_between = [](unsigned first, unsigned last) {
        if (first <= last && close_range(first, last, 0) != 0) throw_errno("close descriptors");
    };
    std::ranges::sort(kept);
    unsigned first = STDERR_FILENO + 1;
    for (const unsigned descriptor : kept) {
        if (descriptor < first) continue;
        close_between(first, descriptor - 1);
        first = descriptor + 1;
    }
    close_between(first, ~0U);
}

Descriptor capture_signals(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals) sigaddset(&set, signal);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    return Descriptor::checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "capture signals");
}

}  // namespace levee::os
