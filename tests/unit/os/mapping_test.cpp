// Descriptors and mappings, against the real kernel.
#include "os/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "os/descriptor.hpp"
#include "support/catch.hpp"

namespace levee::os {
namespace {

bool is_open(int number) {
    return fcntl(number, F_GETFD) >= 0;
}

Descriptor memory_file() {
    return Descriptor::checked(memfd_create("test", MFD_CLOEXEC), "create a file");
}

// A figure in KiB from the kernel's account of the mapping that holds `start`.
std::size_t smaps_figure(const void* start, std::string_view name) {
    const auto address = reinterpret_cast<std::uintptr_t>(start);
    std::ifstream smaps("/proc/self/smaps");
    bool is_inside = false;
    for (std::string line; std::getline(smaps, line);) {
        if (is_inside && line.starts_with(name)) return std::stoul(line.substr(name.size()));
        std::uintptr_t low = 0;
        std::uintptr_t high = 0;
        char dash = 0;
        if (std::istringstream(line) >> std::hex >> low >> dash >> high && dash == '-') {
            is_inside = low <= address && address < high;
        }
    }
    FAIL("smaps has no " << name);
    return 0;
}

PageKind real_kind(const Mapping& mapping) {
    const void* const start = mapping.bytes().data();
    if (smaps_figure(start, "KernelPageSize:") * kibibyte == huge_page_bytes) {
        return PageKind::hugetlb;
    }
    const std::size_t huge_bytes = smaps_figure(start, "AnonHugePages:") * kibibyte;
    return huge_bytes > mapping.bytes().size() / 2 ? PageKind::transparent : PageKind::ordinary;
}

TEST_CASE("a descriptor is closed by its last owner") {
    Descriptor first = memory_file();
    const int number = first.get();
    Descriptor last = memory_file();
    const int replaced = last.get();

    last = std::move(first);
    CHECK_FALSE(is_open(replaced));
    first = Descriptor();
    CHECK(is_open(number));
    last = Descriptor();
    CHECK_FALSE(is_open(number));
    CHECK_FALSE(last);
}

TEST_CASE("a failed call is named, with its cause") {
    CHECK_THROWS_WITH(Descriptor::checked(dup(-1), "copy it"),
                      "cannot copy it: Bad file descriptor");
}

TEST_CASE("allocated memory is aligned, resident and zero, on the pages that it claims") {
    const PageKind best = GENERATE(PageKind::hugetlb, PageKind::transparent, PageKind::ordinary);
    const Mapping mapping = Mapping::allocate(huge_page_bytes + 1, best);
    const std::span<std::byte> bytes = mapping.bytes();
    REQUIRE(bytes.size() == 2 * huge_page_bytes);
    CHECK(reinterpret_cast<std::uintptr_t>(bytes.data()) % huge_page_bytes == 0);

    std::vector<unsigned char> resident(bytes.size() / getpagesize());
    REQUIRE(mincore(bytes.data(), bytes.size(), resident.data()) == 0);
    CHECK(std::ranges::count(resident, 1) == std::ssize(resident));
    CHECK(std::ranges::count(bytes, std::byte{0}) == std::ssize(bytes));
    CHECK(mapping.kind() >= best);
    CHECK(name_of(mapping.kind()) == name_of(real_kind(mapping)));
}

TEST_CASE("transparent huge pages are not claimed when the kernel withholds them") {
    REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    const PageKind kind = Mapping::allocate(huge_page_bytes, PageKind::transparent).kind();
    REQUIRE(prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0) == 0);
    CHECK(name_of(kind) == "ordinary");
}

TEST_CASE("more memory than can be addressed is an error that names the setting") {
    CHECK_THROWS_WITH(Mapping::allocate(std::size_t{1} << 60, PageKind::transparent),
                      Catch::Matchers::EndsWith("lower the sizes under [memory]"));
}

TEST_CASE("a mapping is removed by its last owner") {
    Mapping first = Mapping::share_with_children(1);
    void* const start = first.bytes().data();
    {
        const Mapping last = std::move(first);
        first = Mapping::share_with_children(1);
        CHECK(msync(start, 1, MS_ASYNC) == 0);
    }
    CHECK(msync(start, 1, MS_ASYNC) != 0);
}

TEST_CASE("shared memory shows another's writes") {
    SECTION("through a descriptor") {
        const Descriptor file = memory_file();
        REQUIRE(ftruncate(file.get(), 100) == 0);
        const Mapping reader = Mapping::share(file.get(), 100, false);
        Mapping::share(file.get(), 100, true).bytes()[99] = std::byte{7};
        CHECK(reader.bytes()[99] == std::byte{7});
    }
    SECTION("from a child") {
        const Mapping mapping = Mapping::share_with_children(100);
        const pid_t child = fork();
        if (child == 0) {
            mapping.bytes()[99] = std::byte{7};
            _exit(0);
        }
        REQUIRE(child > 0);
        REQUIRE(waitpid(child, nullptr, 0) == child);
        CHECK(mapping.bytes()[99] == std::byte{7});
    }
}

}  // namespace
}  // namespace levee::os
