// The headers in this folder declare what Python calls. They are internal, hold plain C
// declarations only, and are turned into anr/_ffi.py at build time, together with the headers of
// plain data that they include from the other folders.
//
// A function that returns a handle gives NULL on failure, and shim_last_error() says why.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "core/types.h"

#define SHIM_API extern "C" __attribute__((visibility("default")))

// Why the calling thread's last fallible call failed. Valid until its next one.
SHIM_API const char* shim_last_error(void);

// The index of the first sample that is not within ±SHIM_MAX_SAMPLE, or -1.
SHIM_API int64_t shim_find_bad_sample(const float* samples, int64_t count);
