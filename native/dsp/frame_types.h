// The plain data that dsp/frame_slots.hpp shares with Python.
#pragma once
#include <stdint.h>

#include "core/types.h"

typedef struct {
  int32_t n_fft;
  int32_t threads;
  const double* analysis_window;   // [n_fft]
  const double* synthesis_window;  // [n_fft]
  float* spectra;                  // [threads][n_fft / 2 + 1][2]
  // Replaces that thread's spectrum with the network's result for the slot.
  shim_status (*run)(int32_t thread, int32_t slot, int32_t fresh);
} shim_frame_network;
