// The plain data that effects share with Python.
#pragma once
#include <stdint.h>

#include "core/types.h"

// A parameter, whose id is its place among the controls.
typedef struct {
  float value;
  int32_t stepped;  // Not 0: values in between mean nothing, so a change does not glide.
} shim_control;

// Works in place on the exchange buffer. If `fresh` is not 0, it first forgets the audio.
typedef shim_status (*shim_effect_callback)(int32_t frames, const float* values, int32_t fresh);
