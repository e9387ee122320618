// The denoiser as a plugin, in all that LADSPA and LV2 have in common.
//
// Its ports are an input for each channel, an output for each channel, and then the controls.
// Hosts save settings by these numbers, and anr.lv2/anr.ttl repeats them.
#pragma once
#include <array>
#include <memory>

#include "anr.h"

namespace anr::plugin {

// The mono plugins have no kLinkChannels.
enum Control {
  kAttenLimit,
  kPostFilter,
  kLatency,
  kKeepQuietSpeech,
  kSafeguards,
  kLinkChannels,
  kControls
};

constexpr float kNoLimit = 100;  // The top of the limit's range, in dB.
constexpr float kMaxPostFilter = 0.05f;

class Instance {
 public:
  // Gives null, and says why on stderr, if there can be no instance.
  static Instance* create(int channels, double sample_rate) noexcept;

  // Any buffers may be the same. A port that is left out is silent, dropped or at its default.
  void connect(size_t port, void* data) noexcept;
  void reset() noexcept { anr_stream_reset(stream_); }
  void run(size_t frames) noexcept;

 private:
  static constexpr int kMaxChannels = 2;
  static constexpr size_t kPiece = 4096;

  using Stream = std::unique_ptr<anr_stream, decltype(&anr_stream_close)>;

  Instance(int channels, double sample_rate);
  float* control(Control which) const noexcept { return ports_[2 * channels_ + which]; }
  float setting(Control which, float highest, float fallback) const noexcept;
  bool is_on(Control which, bool fallback) const noexcept;
  void apply_controls() noexcept;
  void run_piece(size_t start, size_t frames) noexcept;

  const size_t channels_;
  // Linking changes the latency, which a stream cannot do, so a stereo instance has two streams.
  const Stream separate_, linked_;
  anr_stream* stream_;  // The one in use.
  std::array<float*, 2 * kMaxChannels + kControls> ports_{};
  std::array<float, kMaxChannels * kPiece> interleaved_{};
};

// The entries of a descriptor. The two standards differ only in the types of their arguments.
template <class Index, class Data>
void connect_port(void* instance, Index port, Data* data) {
  static_cast<Instance*>(instance)->connect(port, data);
}
inline void activate(void* instance) { static_cast<Instance*>(instance)->reset(); }
template <class Count>
void run(void* instance, Count frames) {
  static_cast<Instance*>(instance)->run(frames);
}
// ffmpeg passes null after a refused instantiation.
inline void cleanup(void* instance) { delete static_cast<Instance*>(instance); }

}  // namespace anr::plugin
