// Runs interleaved audio of any length through a processor.
#pragma once
#include <algorithm>

#include "core/processor.hpp"

namespace anr {

inline void copy_strided(const float* from, size_t from_step, float* to, size_t to_step,
                         int count) {
  if (from_step == 1 && to_step == 1) {
    std::copy_n(from, count, to);
  } else {
    for (int i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

}  // namespace anr

struct shim_stream {
  explicit shim_stream(anr::Processor& processor)
      : processor_(processor), planar_(channels(), processor.format.max_frames) {}

  int channels() const { return processor_.format.channels; }

  // `frames` is a multiple of the processor's block. Input and output may be the same buffer.
  shim_status process(const float* input, float* output, int64_t frames) noexcept {
    const int width = channels();
    for (int64_t done = 0; done < frames;) {
      const int count = int(std::min<int64_t>(frames - done, processor_.format.max_frames));
      for (int c = 0; c < width; ++c)
        anr::copy_strided(input + done * width + c, width, planar_[c], 1, count);
      const shim_status status = processor_.process(planar_.rows(), count);
      if (status != SHIM_OK) return status;
      for (int c = 0; c < width; ++c)
        anr::copy_strided(planar_[c], 1, output + done * width + c, width, count);
      done += count;
    }
    return SHIM_OK;
  }

 private:
  anr::Processor& processor_;
  anr::Planar planar_;
};

namespace anr {
using Interleaved = shim_stream;
}
