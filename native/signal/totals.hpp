// Adds up what a denoiser makes of one channel of a recording. anr/processing/hearing.py turns the
// totals into the recording's SNR and its share of speech.
#pragma once
#include "core/slot_types.h"
#include "signal/types.h"

namespace anr {

// `wet` is the denoiser's output, and `dry` the input that is aligned with it.
void add_energies(const float* wet, const float* dry, int count, shim_totals& totals) noexcept;

// `kept` holds `hops` hops of the denoiser's output, and `reports` has one entry for each.
void count_speech(const float* kept, const shim_report* reports, int hop, int hops,
                  shim_totals& totals) noexcept;

}  // namespace anr
