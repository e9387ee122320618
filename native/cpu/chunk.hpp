// A chunk is up to kMaxFrames hops, of one stream or of several, that are denoised together. Each
// step runs over all of them before the next begins, so that they share one pass over its weights.
#pragma once
#include "core/slot_types.h"
#include "cpu/model.hpp"
#include "dsp/deep_filter.hpp"

namespace anr::cpu {

// One hop of one stream.
struct Hop {
  float* state;  // Chunk::state_size() floats.
  const float* input;
  float* output;
  const shim_job* job;
  shim_report* report;
  bool starts_stream;
  bool fills_lookahead;  // The network does not see the first hops of a stream.
};

class Chunk {
 public:
  // The floats that one stream's state takes, and those that one thread needs as scratch memory.
  static size_t state_size(const Model& model);
  static size_t scratch_size(const Model& model, int max_hops);
  // The steps are the analysis, the network's steps and the synthesis. No two of them touch the
  // same part of the state, so different chunks of a stream can be in different steps at once.
  static int step_count(const Model& model) { return model.step_count() + 2; }

  Chunk(const Model& model, float* scratch, Probe probe);

  // Hops are added in turns. A turn adds at most one hop of each stream, and then calls end_turn().
  void add(const Hop& hop) noexcept { hops_[hop_count_++] = hop; }
  void end_turn() noexcept;
  bool empty() const { return hop_count_ == 0; }

  void run_step(int step) noexcept;

 private:
  void analyse(const Hop& hop, int frame);
  void synthesise(const Hop& hop, int frame) const;
  void filter(const DeepFilter& spectra, int frame, float post_filter, Spectrum& clean) const;
  Spectrum& spectrum(int frame) const;
  void show(const char* name, const float* values, int count) const;

  const Model& model_;
  const Probe probe_;
  Frames frames_;
  Hop hops_[kMaxFrames];
  float offsets_[kMaxFrames];  // The DC offset that the analysis found in each frame.
  int hop_count_ = 0, turn_start_ = 0;
};

}  // namespace anr::cpu
