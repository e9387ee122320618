// One connection's audio: all that Denoiser does around the model, but in two halves, so that the
// thread can serve other calls while an engine has the hops. The samples and latency are Stream's.
#pragma once
#include "serve/exchange.hpp"
#include "signal/band_fill.hpp"
#include "signal/dry_mix.hpp"
#include "signal/resampler.hpp"

struct shim_call {
  shim_call(anr::Exchange& exchange, const int32_t* lanes, const anr::Format& format,
            shim_encoding encoding, int delay);

  int latency() const noexcept { return latency_; }

  // A message goes through the lanes in pieces of the format's max_frames.
  shim_status start(uint8_t* message, int frames) noexcept;
  shim_status resume() noexcept;

  void set(float dry, float post_filter) noexcept;
  void reset() noexcept;

 private:
  void send_piece() noexcept;
  bool piece_is_back() const noexcept;
  void answer_piece() noexcept;

  anr::Exchange& exchange_;
  const anr::Format format_;
  const shim_encoding encoding_;
  const anr::RoundTrip trip_;
  const int latency_;
  std::vector<anr::Lane*> lanes_;
  std::vector<anr::Resampler> way_in_, way_out_;
  std::vector<anr::BandFill> fills_;
  anr::DryMix limit_;
  anr::Planar audio_;

  uint8_t* piece_ = nullptr;
  int frames_left_ = 0, piece_frames_ = 0, piece_hops_ = 0;
};

namespace anr {
using Call = shim_call;
}
