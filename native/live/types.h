// The plain data that live audio shares with Python.
#pragma once
#include <stdint.h>

#include "core/types.h"

typedef enum {
  SHIM_GUARD_HEALTHY = 0,
  SHIM_GUARD_FAILED = 1,
  SHIM_GUARD_TOO_LATE = 2
} shim_guard_fault;

typedef struct {
  int64_t late_hops;
  float lsnr;
  shim_guard_fault fault;
} shim_guard_state;

typedef struct {
  shim_format output;       // The output device's. The input device has the processor's.
  double cushion_seconds;   // Between two streams, or 0 for one duplex stream.
  double deadline_seconds;  // A callback that processes for longer counts as late.
  int32_t worker_blocks;    // The worker's delay, or 0 to process in the callback.
  int32_t silence;          // Not 0: conceal by silence.
} shim_live_setup;

typedef enum {
  SHIM_STREAM_OPENING = 0,
  SHIM_STREAM_RUNNING = 1,
  SHIM_STREAM_ENDED = 2
} shim_server_stream_state;

// PortAudio's PaStreamCallbackTimeInfo.
typedef struct {
  double captured, now, heard;
} shim_device_times;
