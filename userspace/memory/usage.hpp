// How full a pool is.
#pragma once

#include <cstddef>

namespace levee::memory {

struct Usage {
    std::size_t used = 0;
    std::size_t limit = 0;
};

}  // namespace levee::memory
