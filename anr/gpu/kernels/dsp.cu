// Analysis and synthesis over slots and hops. anr/gpu/dsp.py launches these kernels.
#include "analysis.cuh"
#include "synthesis.cuh"

using namespace anr;

// Does the whole analysis of slots of depth 1, with a block for each slot.
extern "C" __global__ void __launch_bounds__(kDspThreads) analyse_hop(Dsp dsp, Bank bank) {
  __shared__ Fft fft;
  analyse_single_hop(fft, dsp, bank, blockIdx.x);
}

// Deeper slots are analysed by the next three kernels in turn. This one has a thread for each slot.
extern "C" __global__ void begin_steps(Dsp dsp, Bank bank, int slots) {
  const int slot = blockIdx.x * blockDim.x + threadIdx.x;
  if (slot < slots) dsp.steps[slot] = dsp.step_after(dsp.steps[slot], bank.jobs[slot], false);
}

// Block (x, y) transforms `run` hops of slot x, from hop y * run on.
extern "C" __global__ void __launch_bounds__(kDspThreads) transform(Dsp dsp, Bank bank, int run) {
  __shared__ Fft fft;
  const int slot = blockIdx.x, first = blockIdx.y * run;
  const Step step = dsp.steps[slot];
  if (first >= step.hops) return;
  fft.prepare();
  for (int hop = first; hop < min(first + run, step.hops); ++hop) {
    const float* input = bank.input + dsp.row(slot, hop) * kHop;
    for (int i = threadIdx.x; i < kHop; i += blockDim.x) fft.frame()[kHop + i] = input[i];
    const bool overloads = transform_hop(fft, dsp, bank, slot, step, hop);
    measure_hop(fft.spectrum(), overloads, dsp.measures[dsp.row(slot, hop)]);
  }
}

constexpr int kFeatureThreads = 256;

// Makes the features, with a block for each slot. Each of its three stages takes the hops in order,
// so they work at the same time in different warps, each one batch of hops behind the stage before.
extern "C" __global__ void __launch_bounds__(kFeatureThreads) features(Dsp dsp) {
  constexpr int kBatch = kWarp, kAhead = 8, kFeatureWarps = kFeatures / kWarp;
  const Step step = dsp.steps[blockIdx.x];
  const int warp = threadIdx.x / kWarp;
  const int stage = warp < kFeatureWarps ? 1 : warp == kFeatureWarps ? 2 : 0;
  const int end = min(dsp.end_hop, step.hops);
  for (int lead = dsp.first_hop; lead < end + 2 * kBatch; lead += kBatch) {
    if (const int first = lead - stage * kBatch; first >= dsp.first_hop && first < end) {
      const Run run = {dsp, int(blockIdx.x), step, {first, min(first + kBatch, end)}};
      if (stage == 0) find_remedies<kAhead>(run, kFeatureWarps + 1);
      if (stage == 1) make_features<kAhead>(run);
      if (stage == 2) make_retentions<kAhead>(run);
    }
    __syncthreads();
  }
}

// Applies the filter, the post-filter and the limit, and turns the spectra back into samples. It
// suits any depth, and its blocks share the hops as those of `transform` do.
extern "C" __global__ void __launch_bounds__(kDspThreads) synthesise(Dsp dsp, Bank bank, int run) {
  __shared__ Fft fft;
  synthesise_hops(fft, dsp, bank, blockIdx.x, blockIdx.y * run, run);
}
