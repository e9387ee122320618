// The kernels before and after a streaming ONNX denoiser, for one hop of one slot. They are the
// twin of native/dsp/frame_slots.cpp, and are compiled with N_FFT, HOP and DELAY defined.
//
// The network reads and writes fixed buffers, which many slots use in turn. So while block 0
// transforms the frame, the other blocks copy the slot's states into those buffers or out of them.
#include "dsp.cuh"
#include "streaming/transform.cuh"

using namespace anr;

constexpr int kFrameThreads = 512;
constexpr int kFrameBins = N_FFT / 2 + 1;
constexpr int kHistory = DELAY + HOP;
constexpr float kMostEnergy = 1e30f;  // More, or a NaN, shows that the states have run away.
constexpr float kLeastEnergy = 1e-20f;

// A network that takes the logarithm of nearly empty bins, as UL-UNAS does, magnifies the rounding
// of a transform in floats. So the analysis is in doubles where they fit in shared memory.
#if N_FFT <= 1024
using Precise = double;
#else
using Precise = float;
#endif

// What begin_frame tells end_frame, and itself for the next hop.
struct Progress {
  int runs, invalid;
  int oldest;  // Where the history's ring begins, and so where its next hop goes.
  float dry;
};

struct Frame {
  // In host memory.
  const Job* job;
  const float* input;  // [HOP]
  float* output;       // [HOP]
  Report* report;
  unsigned* flag;  // Unless it is null, it is set once the host can read the results.
  // The slot's own.
  Progress* progress;
  float* history;  // [kHistory]
  float* overlap;  // [N_FFT]
  float4* states;
  // The network's.
  float2* noisy;        // [kFrameBins]
  const float2* clean;  // [kFrameBins]
  float4* states_in;
  const float4* states_out;
  // The model's.
  const float4* initial_states;
  const double* analysis_window;  // [N_FFT]
  const float* synthesis_window;  // [N_FFT]
  int state_vectors;
  int hop;  // Which of the job's hops this is.
};

__device__ void copy_states(float4* to, const float4* from, int count) {
  const int stride = (gridDim.x - 1) * kFrameThreads;
  for (int i = (blockIdx.x - 1) * kFrameThreads + threadIdx.x; i < count; i += stride) {
    to[i] = from[i];
  }
}

// Gives every thread the sums of all threads' values. Each call needs its own `partial`.
__device__ float2 block_sum(float2 value, float2* partial) {
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2) {
    value.x += __shfl_xor_sync(kAllLanes, value.x, lanes);
    value.y += __shfl_xor_sync(kAllLanes, value.y, lanes);
  }
  if (threadIdx.x % kWarp == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  float2 sum = {0, 0};
  for (int warp = 0; warp < kFrameThreads / kWarp; ++warp) {
    sum = {sum.x + partial[warp].x, sum.y + partial[warp].y};
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(kFrameThreads) begin_frame(Frame frame) {
  __shared__ Complex<Precise> points[N_FFT], spare[N_FFT];
  __shared__ Job job;  // One thread fetches it, as each read of host memory crosses the bus.
  const int oldest = frame.progress->oldest;
  bool bad = false;
  if (threadIdx.x == kFrameThreads - 1) job = *frame.job;
  for (int i = threadIdx.x; blockIdx.x == 0 && i < HOP; i += kFrameThreads) {
    const float sample = frame.input[i];
    spare[i].x = sample;
    bad |= !(fabsf(sample) <= kMaxSample);
  }
  bad = __syncthreads_or(bad);
  const bool wanted = frame.hop < job.hops, fresh = job.fresh && frame.hop == 0;
  if (blockIdx.x > 0) {
    copy_states(frame.states_in, fresh ? frame.initial_states : frame.states, frame.state_vectors);
    return;
  }
  const bool runs = wanted && !bad;
  const int next_oldest = runs ? (oldest + HOP) % kHistory : oldest;
  if (threadIdx.x == 0) *frame.progress = {runs, wanted && bad, next_oldest, job.dry};
  if (!runs) return;  // The network still runs, and end_frame drops what it makes.
  if (fresh) {
    for (int i = threadIdx.x; i < kHistory; i += kFrameThreads) frame.history[i] = 0;
    for (int i = threadIdx.x; i < N_FFT; i += kFrameThreads) frame.overlap[i] = 0;
    __syncthreads();
  }
  for (int i = threadIdx.x; i < N_FFT; i += kFrameThreads) {
    float& stored = frame.history[(next_oldest + kHistory - N_FFT + i) % kHistory];
    const float sample = i < N_FFT - HOP ? stored : stored = spare[i - (N_FFT - HOP)].x;
    points[i] = {Precise(sample * frame.analysis_window[i]), 0};
  }
  const Complex<Precise>* spectrum = transform<N_FFT>(points, spare);
  for (int bin = threadIdx.x; bin < kFrameBins; bin += kFrameThreads) {
    frame.noisy[bin] = {float(spectrum[bin].x), float(spectrum[bin].y)};
  }
}

// Returns the hop's local SNR. `points` holds the conjugate of the whole spectrum, whose transform
// has the samples in its real parts.
__device__ float overlap_add(const Frame& frame, const Progress& progress, bool sound,
                             Complex<float>* points, Complex<float>* spare) {
  __shared__ float2 partial[kFrameThreads / kWarp];
  Complex<float>* samples = transform<N_FFT>(points, spare);
  float2 energies = {0, 0};
  for (int i = threadIdx.x; i < N_FFT; i += kFrameThreads) {
    const float added = samples[i].x * frame.synthesis_window[i] * (1.0f / N_FFT);
    const float kept = samples[i].x = frame.overlap[i] + (sound ? added : 0);
    if (i >= HOP) continue;
    const float removed = frame.history[(progress.oldest + i) % kHistory] - kept;
    frame.output[i] = kept + progress.dry * removed;
    energies = {energies.x + kept * kept, energies.y + removed * removed};
  }
  energies = block_sum(energies, partial);
  for (int i = threadIdx.x; i < N_FFT - HOP; i += kFrameThreads) {
    frame.overlap[i] = samples[i + HOP].x;
  }
  const float snr = 10 * log10f(energies.x / (energies.y + kLeastEnergy) + kLeastEnergy);
  return fminf(fmaxf(snr, kMinLsnr), kMaxLsnr);
}

extern "C" __global__ void __launch_bounds__(kFrameThreads) end_frame(Frame frame) {
  __shared__ Complex<float> points[N_FFT], spare[N_FFT];
  __shared__ float2 partial[kFrameThreads / kWarp];
  const Progress progress = *frame.progress;
  float energy = 0;
  for (int bin = threadIdx.x; bin < kFrameBins; bin += kFrameThreads) {
    const float2 value = frame.clean[bin];
    energy += value.x * value.x + value.y * value.y;
    points[(N_FFT - bin) % N_FFT] = {value.x, value.y};
    points[bin] = {value.x, -value.y};
  }
  const bool sound = block_sum({energy, 0}, partial).x < kMostEnergy;
  if (blockIdx.x > 0) {
    const float4* next = sound ? frame.states_out : frame.initial_states;
    if (progress.runs) copy_states(frame.states, next, frame.state_vectors);
    return;
  }
  float snr = kMinLsnr;
  if (progress.runs) {
    snr = overlap_add(frame, progress, sound, points, spare);
  } else {
    for (int i = threadIdx.x; i < HOP; i += kFrameThreads) frame.output[i] = 0;
    __syncthreads();
  }
  // Both branches have a barrier after their last write of output, so the fence covers all of it.
  if (threadIdx.x == 0) {
    *frame.report = {progress.invalid, snr};
    __threadfence_system();
    if (frame.flag) *static_cast<volatile unsigned*>(frame.flag) = 1;
  }
}
