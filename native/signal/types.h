// The plain data that the signal path shares with Python.
#pragma once
#include <stdint.h>

// How a model takes its audio, as the view of its slots states it.
typedef struct {
  int32_t sample_rate;
  int32_t hop;
  int32_t delay;
} shim_framing;

// The stream options that are chosen when a path is made. Not 0 is on.
typedef struct {
  int32_t link_channels;
  int32_t keep_quiet_speech;
  int32_t safeguards;
} shim_path_options;

typedef enum {
  SHIM_DENOISER_DRY = 0,         // Share of the input in the output: 10^(-limit/20), or 0.
  SHIM_DENOISER_POST_FILTER = 1  // Strength of the post-filter, or 0.
} shim_denoiser_parameter;

// The sum of some samples, and that of their squares.
typedef struct {
  double sum, energy;
} shim_sums;

// Levels are counted in steps of 1 dB, from this many dBFS upward.
enum { SHIM_LOWEST_LEVEL = -80, SHIM_LEVELS = 200 };

// Running totals for one channel. "Kept" is the denoiser's own output, before any limit is mixed
// in, and "removed" is the aligned input less that.
typedef struct {
  shim_sums input, kept, removed;
  int32_t speech_hops[SHIM_LEVELS];  // The hops that have the local SNR of speech, by kept level.
} shim_totals;

// Where a denoiser notes what the model hears. Its owner may change it between two calls.
typedef struct {
  float* local_snr;     // [capacity][channels], in dB.
  int64_t capacity;     // Hops beyond this many are not noted.
  int64_t hops;         // How many have been noted.
  shim_totals* totals;  // [channels], or NULL.
} shim_hearing;

// A clip of interleaved frames, and as much room for its result.
typedef struct {
  const float* input;
  float* output;
  int64_t frames;
  int32_t channels;
  shim_totals* totals;  // [channels], or NULL.
} shim_clip;

// What all clips of a batch have in common.
typedef struct {
  int32_t sample_rate;
  shim_path_options options;
  float dry, post_filter;  // As in shim_denoiser_parameter.
  int32_t delayed;         // Not 0: each result trails its clip as a stream's output would.
} shim_clip_settings;
