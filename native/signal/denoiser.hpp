// The signal path scheduled as a stream: a processor in any format, over slots that have one slot
// for each channel. Its parameters are shim_denoiser_parameter.
#pragma once
#include "signal/path.hpp"

namespace anr {

class Denoiser final : public Processor {
 public:
  // Borrows the slots, and `hearing` unless that is null.
  Denoiser(Slots& slots, const Format& outer, const PathOptions& options,
           shim_hearing* hearing = nullptr);

  shim_status process(float* const* audio, int frames) noexcept override;
  void reset() noexcept override { path_.reset(); }
  void set_parameter(int id, float value) noexcept override;
  int latency() const noexcept override { return path_.latency(); }
  const char* failure() const noexcept override { return slots_.failure(); }

  Path& path() noexcept { return path_; }

 private:
  void send(int bank, int hops) noexcept;
  void receive(int bank, int hops, bool failed) noexcept;
  void note_reports(int bank, int hops) noexcept;

  Slots& slots_;
  shim_hearing* const hearing_;
  Path path_;
  std::vector<float*> rows_;  // Where each channel lies in the bank at hand.
};

}  // namespace anr
