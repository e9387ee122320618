// A plan made ready for this processor. It never changes, so slots and threads share one freely:
//
//   auto model = std::make_shared<const cpu::Model>(Plan(bytes, size));
//   cpu::Slots slots(view, model, /*threads=*/1);
#pragma once
#include <string>

#include "core/constants.hpp"
#include "cpu/isa.hpp"
#include "cpu/layers.hpp"
#include "dsp/stft.hpp"

namespace anr::cpu {

// A callback that gets every tensor of every frame as it is made. It is for tests.
using Probe = void (*)(const char* name, const float* values, int32_t count);

class Model {
 public:
  // A frame's record starts with its spectrum.
  static constexpr int kSpectrumFloats = sizeof(Spectrum) / sizeof(float);

  // Keeps nothing of the plan or its file. Throws if the plan cannot be run.
  explicit Model(const Plan& plan, Precision precision = Precision::kFp32,
                 const Kernels& isa = chosen_kernels());

  // Samples by which the output trails the input.
  int delay() const { return kHop * (lookahead + 1); }
  // Whether streams that ran on the other model can go on with this one.
  bool can_replace(const Model& other) const;

  // The network is these steps, run in order.
  int step_count() const { return int(steps_.size()); }
  void run_step(int index, const Frames& frames, Probe probe) const noexcept;

  const Kernels& kernels;
  const char* const isa_name;  // That of the kernels which do most of the work.
  const int lookahead;
  const Stft stft;
  Place feat_erb, feat_spec, mask, coefs, lsnr_unit;
  // In floats: the network's state for a stream, and the two parts of Frames.
  int state_size = 0, shared_size = 0, record_size = 0;

 private:
  struct NamedLayer {
    std::unique_ptr<Layer> layer;
    std::string output_name;
    int output_size;
  };
  struct LayerStep {
    bool frame_by_frame;
    std::vector<NamedLayer> layers;
  };

  Arena weights_;
  std::vector<LayerStep> steps_;
  std::vector<int> state_sizes_;  // One for each layer.
};

}  // namespace anr::cpu
