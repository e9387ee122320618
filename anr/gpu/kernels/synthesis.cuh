// What one block does to turn the network's outputs for a slot into samples.
#pragma once
#include "dsp.cuh"

namespace anr {

// Leaves in `fft.frame()` the clean, windowed frame of a hop: zeros while the look-ahead fills.
// It ends with a barrier.
__device__ inline void clean_frame(Fft& fft, const Dsp& dsp, int slot, const Step& step, int hop) {
  const size_t row = dsp.row(slot, hop - step.skipped);
  const float offset = dsp.remedies[dsp.row(slot, hop)].offset;
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    // The bin in the frame `back` hops before this one.
    const auto as_it_came = [&](int back) {
      return step.age + hop >= back ? dsp.spectrum(slot, step, hop - back)[bin] : float2{0, 0};
    };
    // All taps lose the same, newest offset, and the frames that hold its onset are silenced.
    const float2 one = spectrum_of_one(bin);
    const auto noisy_before = [&](int back) {
      const float2 value = centred(as_it_came(back), offset, one);
      return offset != 0 && step.age + hop - back < kOnsetFrames ? float2{0, 0} : value;
    };
    float2 clean = {0, 0};
    if (hop >= step.skipped) {
      const float2 noisy = noisy_before(dsp.lookahead);
      clean = bin >= kFilterBins
                  ? dsp.mask[row * kBands + band_of(bin)] * noisy
                  : deep_filter(dsp.coefs + (row * kFilterBins + bin) * kFilterTaps,
                                [&](int tap) { return noisy_before(kFilterTaps - 1 - tap); });
      if (step.post_filter != 0) clean = post_filtered(clean, noisy, step.post_filter);
      clean = (1 - step.dry) * clean + step.dry * as_it_came(dsp.lookahead);
    }
    fft.spectrum()[bin] = clean;
  }
  fft.inverse();
}

// Writes the output and the reports of up to `count` hops from `first` on. The block needs at
// least kHop threads, and at least `count`. A slot of depth 1 that did not run gets zeros.
__device__ inline void synthesise_hops(Fft& fft, const Dsp& dsp, const Bank& bank, int slot,
                                       int first, int count) {
  const Step step = dsp.steps[slot];
  const int i = threadIdx.x, end = min(first + count, step.hops);
  if (first >= end) {
    if (first == 0 && i < kHop) bank.output[dsp.row(slot, 0) * kHop + i] = 0;
    if (first == 0 && i == 0) bank.reports[dsp.row(slot, 0)] = {step.invalid, 0};
    return;
  }
  Channel& channel = dsp.channels[slot];
  float tail = i < kHop && first == 0 && step.age ? channel.tail[step.copy][i] : 0;
  fft.prepare();
  // Within a job, computing the frame before once more is cheaper than waiting for another block.
  for (int hop = max(first - 1, 0); hop < end; ++hop) {
    clean_frame(fft, dsp, slot, step, hop);
    if (i >= kHop) continue;
    if (hop >= first) bank.output[dsp.row(slot, hop) * kHop + i] = fft.frame()[i] + tail;
    tail = fft.frame()[kHop + i];
  }
  if (end == step.hops && i < kHop) channel.tail[step.copy ^ 1][i] = tail;
  if (const int hop = first + i; hop < end) {
    const float unit = hop >= step.skipped ? dsp.lsnr_unit[dsp.row(slot, hop - step.skipped)] : 0;
    bank.reports[dsp.row(slot, hop)] = {0, lsnr_in_db(unit)};
  }
}

}  // namespace anr
