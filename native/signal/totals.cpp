#include "signal/totals.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/denormals.hpp"

namespace anr {
namespace {

// Noise alone seldom has a local SNR above this. docs/quality.md has the figures.
constexpr float kSpeechSnrDb = -5;

// The sum of `sample(i)` and that of its square, in lanes that the compiler turns into vectors.
template <class Sample>
std::pair<float, float> sum_and_energy(int count, Sample sample) noexcept {
  constexpr int kLanes = 8;
  float sums[kLanes] = {}, energies[kLanes] = {};
  const auto add = [&](float value, int lane) {
    sums[lane] += value, energies[lane] += value * value;
  };
  int at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) add(sample(at + lane), lane);
  }
  for (; at < count; ++at) add(sample(at), 0);
  return {std::accumulate(sums, sums + kLanes, 0.0f),
          std::accumulate(energies, energies + kLanes, 0.0f)};
}

}  // namespace

void add_energies(const float* wet, const float* dry, int count, shim_totals& totals) noexcept {
  constexpr int kRun = 1024;  // Short enough to be summed in floats.
  const NoDenormals no_denormals;
  for (int at = 0; at < count; at += kRun) {
    const auto add_run = [&](shim_sums& sums, auto sample) {
      const auto [sum, energy] = sum_and_energy(std::min(count - at, kRun), sample);
      sums = {sums.sum + sum, sums.energy + energy};
    };
    add_run(totals.input, [&](int i) { return dry[at + i]; });
    add_run(totals.kept, [&](int i) { return wet[at + i]; });
    add_run(totals.removed, [&](int i) { return dry[at + i] - wet[at + i]; });
  }
}

void count_speech(const float* kept, const shim_report* reports, int hop, int hops,
                  shim_totals& totals) noexcept {
  const NoDenormals no_denormals;
  for (int index = 0; index < hops; ++index, kept += hop) {
    if (!(reports[index].lsnr > kSpeechSnrDb)) continue;
    const auto [sum, energy] = sum_and_energy(hop, [&](int i) { return kept[i]; });
    const float power = (energy - sum * sum / float(hop)) / float(hop);  // Without any DC offset.
    const float step = 10 * std::log10(power) - float(SHIM_LOWEST_LEVEL);
    if (step >= 0 && step < float(SHIM_LEVELS)) ++totals.speech_hops[int(step)];
  }
}

}  // namespace anr
