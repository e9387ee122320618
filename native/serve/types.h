// The plain data that the server's native code shares with Python.
#pragma once
#include <stdint.h>

typedef enum { SHIM_S16LE = 0, SHIM_F32LE = 1, SHIM_MULAW = 2 } shim_encoding;

// The most audio that a call sends to a pool at once, in milliseconds.
enum { SHIM_LANE_MS = 70 };

typedef struct {
  int64_t steps;
  int64_t hops;
  int64_t busy_ns;
} shim_runner_totals;
