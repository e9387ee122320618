// A processor whose parameters glide: the base of the built-in effects and of loaded plugins.
#pragma once
#include <cmath>
#include <deque>
#include <vector>

#include "core/processor.hpp"
#include "effects/types.h"
#include "signal/ramp.hpp"

namespace anr {

using Controls = std::vector<shim_control>;

class Effect : public Processor {
 public:
  shim_status process(float* const* audio, int frames) noexcept final;
  void reset() noexcept final;
  // The id is the index of a control.
  void set_parameter(int id, float value) noexcept final;
  int latency() const noexcept override { return 0; }

 protected:
  // While a control glides, `values` move once in `step` frames: a multiple of the format's block.
  Effect(const Format& fixed, const Controls& controls, int step);

  // Called before the first run() and whenever `values` have changed.
  virtual void update() noexcept {}
  // Works in place on `frames` frames, from frame `at` on.
  virtual shim_status run(float* const* audio, int at, int frames) noexcept = 0;
  // Forgets the audio.
  virtual void clear() noexcept {}

  // One for each control. They stay at one address.
  std::vector<float> values;

 private:
  struct Control {
    Control(const shim_control& control, int sample_rate);

    Ramp ramp;
    const bool stepped;
  };

  bool take_step() noexcept;

  std::deque<Control> controls_;
  const int step_;
  int left_of_step_ = 0;
  bool fresh_ = true;
};

inline double from_db(double decibels) noexcept { return std::pow(10.0, decibels / 20); }

// The largest magnitude among the channels of one frame. Dynamics follow it, so that all channels
// get one gain and a voice stays in its place.
inline float peak_of(const float* const* audio, int channels, int frame) noexcept {
  float peak = 0;
  for (int c = 0; c < channels; ++c) peak = std::max(peak, std::fabs(audio[c][frame]));
  return peak;
}

inline void scale(float* const* audio, int channels, int frame, float gain) noexcept {
  for (int c = 0; c < channels; ++c) audio[c][frame] *= gain;
}

// The share of the distance to its goal that a one-pole smoother has left after a frame.
inline double decay(float milliseconds, int sample_rate) noexcept {
  return milliseconds > 0 ? std::exp(-1000.0 / (double(milliseconds) * sample_rate)) : 0;
}

inline int frames_in(float milliseconds, int sample_rate) noexcept {
  return int(std::lround(double(milliseconds) * sample_rate / 1000));
}

}  // namespace anr
