// Shows AddressSanitizer which pooled memory is free. In other builds these do nothing.
#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>

namespace levee::memory {

inline void poison(const void* start, std::size_t length_bytes) {
    ASAN_POISON_MEMORY_REGION(start, length_bytes);
}

inline void unpoison(const void* start, std::size_t length_bytes) {
    ASAN_UNPOISON_MEMORY_REGION(start, length_bytes);
}

}  // namespace levee::memory
