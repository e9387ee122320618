// A denoiser on the cpu back end that owns all it needs, for callers with no Python to do so.
#pragma once
#include "cpu/slots.hpp"
#include "signal/denoiser.hpp"
#include "signal/interleaved.hpp"

namespace anr {

class CpuStream {
 public:
  // `depth` is the most hops of a block that share one pass over the weights.
  CpuStream(const std::shared_ptr<const cpu::Model>& model, const Format& format,
            shim_denoiser_features features, int depth)
      : input_(size_t(format.channels) * depth * kHop),
        output_(input_.size()),
        jobs_(format.channels),
        reports_(size_t(format.channels) * depth),
        slots_({format.channels, depth, /*banks=*/1, kSampleRate, kHop, model->delay(),
                input_.data(), output_.data(), jobs_.data(), reports_.data()},
               model, /*threads=*/1),
        denoiser_(slots_, format, features),
        interleaved_(denoiser_) {}

  Processor& denoiser() { return denoiser_; }
  const Processor& denoiser() const { return denoiser_; }

  // The cpu back end cannot fail once it is open.
  void process(const float* input, float* output, int64_t frames) noexcept {
    interleaved_.process(input, output, frames);
  }

 private:
  std::vector<float> input_, output_;
  std::vector<shim_job> jobs_;
  std::vector<shim_report> reports_;
  cpu::Slots slots_;
  Denoiser denoiser_;
  Interleaved interleaved_;
};

}  // namespace anr
