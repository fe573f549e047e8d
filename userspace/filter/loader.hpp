// Gives the embedded BPF object to the kernel.
#pragma once

#include "os/descriptor.hpp"

namespace levee::filter {

// A new copy of the XDP program, with empty maps and attached to nothing.
os::Descriptor load_program();

}  // namespace levee::filter
