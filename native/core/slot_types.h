// The plain data that slots share with Python. core/slots.hpp has the contract.
#pragma once
#include <stdint.h>

// What to do for one slot. The back end only reads it. A GPU fetches its 16 bytes in one load.
typedef struct {
  int32_t hops;         // How many hops to run, from 0 (idle) to the depth.
  uint16_t fresh;       // Not 0: start these hops from the initial state.
  uint16_t safeguards;  // Not 0: protect the model from input that it fails on.
  float dry;            // Share of the noisy spectrum in the output: 10^(-limit/20), or 0.
  float post_filter;    // Strength of the post-filter, or 0.
} shim_job;

// What came of one hop of a job.
typedef struct {
  int32_t invalid;  // Not 0: the hop held a bad sample and was not run. Set at depth 1 only.
  float lsnr;       // The local SNR that the denoiser estimated in this hop, in dB.
} shim_report;

typedef struct {
  int32_t capacity;      // Independent mono streams.
  int32_t depth;         // The most hops that one job can have.
  int32_t banks;         // Sets of buffers, and so submissions that can be under way at once.
  int32_t sample_rate;   // In Hz.
  int32_t hop;           // Samples in one hop.
  int32_t delay;         // Samples by which the output trails the input.
  float* input;          // [banks][capacity][depth * hop]
  float* output;         // [banks][capacity][depth * hop]
  shim_job* jobs;        // [banks][capacity]
  shim_report* reports;  // [banks][capacity][depth]
} shim_slots_view;
