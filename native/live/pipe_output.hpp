// Feeds the pipe from which PulseAudio's pipe source reads.
//
// That source has no clock: it passes on at once whatever it reads. So the input's clock drives the
// listeners, and there is neither a cushion nor any drift to correct.
#pragma once
#include "live/callbacks.hpp"
#include "live/server_stream.hpp"

namespace anr::live {

class PipeOutput final : public ThreadedStream {
 public:
  // Borrows the descriptor, which is open for reading too and does not block, and the callbacks.
  // While those give nothing, or if there are none, it writes silence at the pace of the system's
  // clock.
  PipeOutput(int descriptor, const Format& format, Callbacks* callbacks);
  ~PipeOutput() override;

 private:
  void turn() override;
  size_t make_audio(double now) noexcept;
  size_t make_silence(double now) noexcept;

  const int descriptor_;
  const Format format_;
  Callbacks* const callbacks_;
  std::vector<float> batch_;
  const double patience_seconds_;
  double silent_from_;  // The time from which silence is owed to the listeners.
};

}  // namespace anr::live
