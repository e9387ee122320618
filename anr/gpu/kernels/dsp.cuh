// Analysis and synthesis for slots: the state that each slot carries, and the work of one block.
//
// anr/gpu/dsp.py reads the layouts of these structs from this file. A member can be added to Step
// or Channel with no change in Python. An array that is added to Dsp needs its size in
// `Dsp.slot_bytes`, and its offset in `own_dsp` of network/hop.cuh. Memory starts as zeros.
//
// No state is ever cleared or shifted. A slot's age says how much of its state belongs to the
// current stream, and its spectra lie in a ring. State that one block reads while another block
// replaces it is kept in two copies.
#pragma once
#include "spectral.cuh"

namespace anr {

// These two have the layouts of shim_job and shim_report in native/core/slot_types.h.
struct alignas(16) Job {
  int hops;
  unsigned short fresh, safeguards;
  float dry, post_filter;
};
struct alignas(8) Report {
  int invalid;
  float lsnr;
};

// A slot's job as it is being run. All zeros is a slot that has never run.
struct alignas(16) Step {
  int hops;     // 0 if the slot is idle or its hop is invalid.
  int skipped;  // The first hops, which only fill the look-ahead. Hop t is network row t - skipped.
  int age;      // Hops before this job, counted up to 2 * kFilterTaps.
  int position;  // The row of the ring that takes the first hop's spectrum.
  int copy;      // Which of Channel's two copies this job reads. It writes the other.
  unsigned short invalid, safeguards;
  float dry, post_filter;

  __device__ int network_rows() const { return hops - skipped; }
};

// What a slot's signal processing carries from one job to the next.
struct Channel {
  float previous_hop[2][kHop];
  float tail[2][kHop];
  float mean_level[kBands];
  float mean_magnitude[kFilterBins];
};

// One bank's arrays, in device memory or mapped host memory.
struct Bank {
  const float* input;  // [slots][depth][kHop]
  float* output;       // [slots][depth][kHop]
  const Job* jobs;     // [slots]
  Report* reports;     // [slots][depth]
};

// The arrays of all slots. Those from feat_erb on have a row for each hop that the network sees.
struct Dsp {
  Step* steps;             // [slots]
  Channel* channels;       // [slots]
  float2* spectra;         // [slots][depth + kFilterTaps - 1][kBins]
  float* levels;           // [slots][depth][kBands]
  float* feat_erb;         // [slots][depth][kBands]
  float2* feat_spec;       // [slots][depth][kFilterBins]
  const float* mask;       // [slots][depth][kBands]
  const float2* coefs;     // [slots][depth][kFilterBins][kFilterTaps]
  const float* lsnr_unit;  // [slots][depth]
  int depth, lookahead;

  __device__ int ring_rows() const { return depth + kFilterTaps - 1; }
  __device__ size_t row(int slot, int hop) const { return size_t(slot) * depth + hop; }

  // The spectrum of a hop of the step, or of one of the four before it.
  __device__ float2* spectrum(int slot, const Step& step, int hop) const {
    int ring_row = step.position + hop;
    ring_row += ring_row < 0 ? ring_rows() : ring_row >= ring_rows() ? -ring_rows() : 0;
    return spectra + (size_t(slot) * ring_rows() + ring_row) * kBins;
  }

  // Whether the network's state must be zeros before it runs this step.
  __device__ bool restarts_network(const Step& step) const {
    return step.hops > 0 && step.age <= lookahead;
  }

  // The step that runs `job`, given the slot's previous step and whether its samples are bad.
  __device__ Step step_after(const Step& last, const Job& job, bool invalid) const {
    Step step;
    step.invalid = invalid && job.hops > 0;
    step.hops = invalid ? 0 : min(max(job.hops, 0), depth);
    step.age = job.fresh && step.hops > 0 ? 0 : min(last.age + last.hops, 2 * kFilterTaps);
    step.skipped = min(max(lookahead - step.age, 0), step.hops);
    step.position = (last.position + last.hops) % ring_rows();
    step.copy = last.copy ^ (last.hops > 0);
    step.safeguards = job.safeguards;
    step.dry = job.dry;
    step.post_filter = job.post_filter;
    return step;
  }
};

constexpr int kDspThreads = 512;  // A block that transforms frames has a thread for each bin.
constexpr int kFeatures = kFilterBins + kBands;

// Transforms a hop whose samples are in the second half of `fft.frame()`, and stores its spectrum
// and band levels. There is no barrier first, so thread i must itself have written the samples
// i, i + blockDim.x and so on.
__device__ inline void transform_hop(Fft& fft, const Dsp& dsp, const Bank& bank, int slot,
                                     const Step& step, int hop) {
  Channel& channel = dsp.channels[slot];
  const float* before =
      hop ? bank.input + dsp.row(slot, hop - 1) * kHop : channel.previous_hop[step.copy];
  for (int i = threadIdx.x; i < kHop; i += blockDim.x) {
    fft.frame()[i] = step.age + hop > 0 ? before[i] : 0;
    if (hop == step.hops - 1) channel.previous_hop[step.copy ^ 1][i] = fft.frame()[kHop + i];
  }
  fft.forward();
  float2* stored = dsp.spectrum(slot, step, hop);
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) stored[bin] = fft.spectrum()[bin];
  band_levels(fft.spectrum(), dsp.levels + dsp.row(slot, hop) * kBands);
}

// Runs one normaliser over the step's hops. Values are fetched several at a time, since only the
// running mean has to wait for the hop before.
template <int kAhead, class Load, class Feature, class Value>
__device__ __forceinline__ void normalise(const Step& step, float& stored_mean, float initial_mean,
                                          Load load, Feature feature, Value* rows, int row_size) {
  float mean = step.age ? stored_mean : initial_mean;
  for (int first = 0; first < step.hops; first += kAhead) {
    Value values[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) values[i] = load(min(first + i, step.hops - 1));
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (first + i >= step.hops) break;
      const Value value = feature(values[i], mean);
      if (const int row = first + i - step.skipped; row >= 0) rows[row * row_size] = value;
    }
  }
  stored_mean = mean;
}

// Turns the stored spectra and levels of all the step's hops into features.
template <int kAhead>
__device__ inline void make_features(const Dsp& dsp, int slot, const Step& step) {
  Channel& channel = dsp.channels[slot];
  const size_t row = dsp.row(slot, 0);
  for (int i = threadIdx.x; i < kFeatures; i += blockDim.x) {
    if (const int band = i - kFilterBins; band >= 0) {
      normalise<kAhead>(
          step, channel.mean_level[band], initial_mean_level(band),
          [&](int hop) { return dsp.levels[(row + hop) * kBands + band]; },
          [](float level, float& mean) { return level_feature(level, mean); },
          dsp.feat_erb + row * kBands + band, kBands);
    } else {
      normalise<kAhead>(
          step, channel.mean_magnitude[i], initial_mean_magnitude(i),
          [&](int hop) { return dsp.spectrum(slot, step, hop)[i]; },
          [](float2 bin, float& mean) { return bin_feature(bin, mean); },
          dsp.feat_spec + row * kFilterBins + i, kFilterBins);
    }
  }
}

// The whole analysis of a slot of depth 1, from the check of its samples to its features.
__device__ inline Step analyse_single_hop(Fft& fft, const Dsp& dsp, const Bank& bank, int slot) {
  // All three loads are under way while the tables are filled; two may read host memory.
  const Job job = bank.jobs[slot];
  const Step last = dsp.steps[slot];
  const float* input = bank.input + size_t(slot) * kHop;
  const float first_sample = input[threadIdx.x % kHop];
  fft.prepare();
  bool bad = false;
  for (int i = threadIdx.x; i < kHop; i += blockDim.x) {
    bad |= is_bad_sample(fft.frame()[kHop + i] = i == threadIdx.x ? first_sample : input[i]);
  }
  const Step step = dsp.step_after(last, job, __syncthreads_or(bad));
  if (threadIdx.x == 0) dsp.steps[slot] = step;
  if (step.hops) {
    transform_hop(fft, dsp, bank, slot, step, 0);
    __syncthreads();
    make_features<1>(dsp, slot, step);
  }
  return step;
}

// Leaves in `fft.frame()` the clean, windowed frame of a hop: zeros while the look-ahead fills.
// It ends with a barrier.
__device__ inline void clean_frame(Fft& fft, const Dsp& dsp, int slot, const Step& step, int hop) {
  const size_t row = dsp.row(slot, hop - step.skipped);
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    const auto noisy_before = [&](int hops) {
      return step.age + hop >= hops ? dsp.spectrum(slot, step, hop - hops)[bin] : float2{0, 0};
    };
    float2 clean = {0, 0};
    if (hop >= step.skipped) {
      const float2 noisy = noisy_before(dsp.lookahead);
      clean = bin >= kFilterBins
                  ? dsp.mask[row * kBands + band_of(bin)] * noisy
                  : deep_filter(dsp.coefs + (row * kFilterBins + bin) * kFilterTaps,
                                [&](int tap) { return noisy_before(kFilterTaps - 1 - tap); });
      clean = finish_bin(clean, noisy, step.post_filter, step.dry);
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
