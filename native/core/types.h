// The plain data that all native code shares with Python.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef enum {
  SHIM_OK = 0,
  SHIM_PENDING = 1,    // The work has not ended yet.
  SHIM_FAILED = 2,     // A device, a plugin or Python code failed.
  SHIM_BAD_SAMPLE = 3  // The input held NaN, an infinity or a value beyond SHIM_MAX_SAMPLE.
} shim_status;

enum { SHIM_MAX_SAMPLE = 1000000 };

// The audio that a processor takes.
typedef struct {
  int32_t sample_rate;
  int32_t channels;
  int32_t block;       // Every call brings a multiple of this many frames.
  int32_t max_frames;  // No call brings more. A multiple of `block`.
} shim_format;
