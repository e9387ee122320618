// Notices the kinds of input that DeepFilterNet3 fails on. docs/safeguards.md has the method.
//
// anr/backends/reference/safeguards.py and anr/gpu/kernels/safeguards.cuh do the same.
#pragma once
#include <cstdint>

#include "dsp/offset.hpp"
#include "dsp/stft.hpp"

namespace anr {

constexpr float kMinBandPower = 1e-10f;  // The model's own floor.
constexpr int kOffsetBins = 8;           // A constant reaches only this many bins.

// What is to be done about one hop. These defaults leave it alone.
struct Remedy {
  float offset = 0;             // To be taken out of the spectra.
  float gain = 1;               // The features are made as if the stream had been scaled by this.
  float floor = kMinBandPower;  // Under a band's power.
  uint32_t empty = 0;           // A bit for each band whose features are to be those of noise.
  float retention = 1;          // The share of their state that the GRUs keep before this hop.
};

// The state of one stream.
class Safeguards {
 public:
  // Takes the next hop, the spectrum that ends with it, and the mean power of each band's bins.
  Remedy watch(const float* hop, const Spectrum& spectrum, const float* band_power) noexcept;
  // Takes the same frame's features, of which those of the `empty` bands do not count.
  void watch_for_pause(const float* feat_erb, uint32_t empty) noexcept;

 private:
  void follow_overload(const float* hop, float level) noexcept;
  void follow_bands(const float* band_power, float top_power) noexcept;

  Offset offset_;
  bool hears_ = false;  // Whether the newest frame is more than digital silence.
  int heard_ = 0;       // The number of such frames, as far as it matters.
  float gain_ = 1, loudest_ = 0;
  int credit_ = 0;  // Overloads add to it and other frames use it up. At 0 the gain is 1.
  uint32_t empty_ = 0;
  int doubts_[kBands] = {};  // By how many the frames against a band's bit outnumber those for it.
  int pause_ = 0;            // In frames.
};

// Digital silence has no offset, and is left as it is.
void remove_offset(float offset, Spectrum& spectrum) noexcept;

// Gives the `empty` bands the features of faint, steady noise, which differs from hop to hop.
void fill_empty_bands(uint32_t empty, uint32_t hop, float* feat_erb, float* feat_spec) noexcept;

}  // namespace anr
