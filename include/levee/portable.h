// What lets one header compile both as C for BPF and as C++.
#pragma once

#include <linux/types.h>

#ifndef __cplusplus
#include <stdbool.h>
#define static_assert _Static_assert
#endif

// The verifier follows inlined code more exactly than calls, and a call takes only five arguments.
#define LEVEE_INLINE static inline __attribute__((always_inline, unused))
