// libbpf loads the object; what it and the verifier have to say goes into the error, or nowhere.
#include "filter/loader.hpp"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <levee.skel.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "filter/map.hpp"
#include "levee/maps.h"

namespace levee::filter {
namespace {

// Gathers libbpf's warnings, the verifier's log among them, for as long as it lives.
class Warnings {
public:
    Warnings() : previous_(libbpf_set_print(append)) { text().clear(); }
    ~Warnings() { libbpf_set_print(previous_); }

    // The verifier gives its reason last.
    static std::string_view last_lines(int count) {
        const std::string_view all = text();
        std::size_t start = all.size();
        for (; count >= 0 && start != std::string_view::npos; --count) {
            start = start == 0 ? std::string_view::npos : all.rfind('\n', start - 1);
        }
        return all.substr(start + 1, all.find_last_not_of('\n') - start);
    }

private:
    // libbpf's callback takes no context.
    static std::string& text() {
        static thread_local std::string gathered;
        return gathered;
    }

    static int append(libbpf_print_level level, const char* format, va_list arguments) {
        char* line = nullptr;
        if (level != LIBBPF_WARN || vasprintf(&line, format, arguments) < 0) return 0;
        text() += line;
        std::free(line);
        return 0;
    }

    libbpf_print_fn_t previous_;
};

}  // namespace

os::Descriptor load_program() {
    const Warnings warnings;
    std::size_t length_bytes = 0;
    const void* const elf = levee_bpf__elf_bytes(&length_bytes);
    bpf_object_open_opts options{};
    options.sz = sizeof options;
    options.object_name = "levee";
    const std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object(
        bpf_object__open_mem(elf, length_bytes, &options), bpf_object__close);
    if (!object || bpf_object__load(object.get()) != 0) {
        const int code = errno;
        if (code == EPERM || code == ENOSYS) throw_bpf_error("load the XDP program", code);
        throw Error(
            fmt::format("cannot load the XDP program: {}; it needs Linux 6.1 or later, built with "
                        "CONFIG_XDP_SOCKETS. The loader's last words:\n{}",
                        describe_errno(code), Warnings::last_lines(16)));
    }
    const int program = bpf_program__fd(
        bpf_object__find_program_by_name(object.get(), LEVEE_NAME_OF(LEVEE_PROGRAM)));
    return os::Descriptor::checked(fcntl(program, F_DUPFD_CLOEXEC, 0), "keep the XDP program");
}

}  // namespace levee::filter
