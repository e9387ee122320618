#include "cpu/chunk.hpp"

#include <algorithm>
#include <new>

#include "dsp/features.hpp"

namespace anr::cpu {
namespace {

// A stream's state is this struct, followed by the network's state.
struct SignalState {
  Features features;
  DeepFilter filter;
  float tail[kHop] = {};
};
constexpr int kSignalFloats = sizeof(SignalState) / sizeof(float);

SignalState& signal_state(const Hop& hop) { return *reinterpret_cast<SignalState*>(hop.state); }

}  // namespace

size_t Chunk::state_size(const Model& model) { return kSignalFloats + model.state_size; }

size_t Chunk::scratch_size(const Model& model, int max_hops) {
  return model.shared_size + size_t(max_hops) * model.record_size;
}

Chunk::Chunk(const Model& model, float* scratch, Probe probe)
    : model_(model),
      probe_(probe),
      frames_{scratch, {scratch + model.shared_size, model.record_size}} {}

void Chunk::end_turn() noexcept {
  const int before = frames_.count;
  for (; turn_start_ < hop_count_; ++turn_start_) {
    const Hop& hop = hops_[turn_start_];
    if (!hop.fills_lookahead) frames_.states[frames_.count++] = hop.state + kSignalFloats;
  }
  if (frames_.count > before) frames_.turn_ends[frames_.turns++] = frames_.count;
}

void Chunk::run_step(int step) noexcept {
  if (step > 0 && step <= model_.step_count()) return model_.run_step(step - 1, frames_, probe_);
  // The network's frames come first in scratch memory, and then the hops that fill the look-ahead.
  int seen = 0, unseen = frames_.count;
  for (int i = 0; i < hop_count_; ++i) {
    const int frame = hops_[i].fills_lookahead ? unseen++ : seen++;
    step == 0 ? analyse(hops_[i], frame) : synthesise(hops_[i], frame);
  }
}

void Chunk::analyse(const Hop& hop, int frame) {
  if (hop.starts_stream) {
    new (hop.state) SignalState;
    std::fill_n(hop.state + kSignalFloats, model_.state_size, 0.0f);
  }
  float *erb = frames_.at(model_.feat_erb, frame), *spec = frames_.at(model_.feat_spec, frame);
  const Remedy remedy = signal_state(hop).features.advance(
      model_.stft, hop.input, hop.job->safeguards, spectrum(frame), erb, spec);
  offsets_[frame] = remedy.offset;
  frames_.retentions[frame] = remedy.retention;
  show("spec", spectrum(frame).re, Model::kSpectrumFloats);
  show("feat_erb", erb, kBands);
  show("feat_spec", spec, 2 * kFilterBins);
}

void Chunk::synthesise(const Hop& hop, int frame) const {
  SignalState& state = signal_state(hop);
  state.filter.push(spectrum(frame));
  if (hop.fills_lookahead) {
    std::fill_n(hop.output, kHop, 0.0f);
    *hop.report = {0, kMinLsnr};
    return;
  }
  Spectrum clean;
  if (offsets_[frame] == 0) {
    filter(state.filter, frame, hop.job->post_filter, clean);
  } else {
    // The ring keeps the spectra as they came, so that all taps lose the same, newest offset.
    DeepFilter centred = state.filter;
    centred.remove_offset(offsets_[frame]);
    filter(centred, frame, hop.job->post_filter, clean);
  }
  if (hop.job->dry != 0) apply_limit(state.filter.noisy(model_.lookahead), hop.job->dry, clean);
  show("spec_out", clean.re, Model::kSpectrumFloats);
  model_.stft.synthesise(clean, state.tail, hop.output);
  *hop.report = {0, kMinLsnr + (kMaxLsnr - kMinLsnr) * *frames_.at(model_.lsnr_unit, frame)};
}

void Chunk::filter(const DeepFilter& spectra, int frame, float post_filter, Spectrum& clean) const {
  spectra.apply(frames_.at(model_.mask, frame), frames_.at(model_.coefs, frame), model_.lookahead,
                clean);
  if (post_filter != 0) apply_post_filter(spectra.noisy(model_.lookahead), post_filter, clean);
}

Spectrum& Chunk::spectrum(int frame) const {
  return *reinterpret_cast<Spectrum*>(frames_.at({0, true}, frame));
}

void Chunk::show(const char* name, const float* values, int count) const {
  if (probe_) probe_(name, values, count);
}

}  // namespace anr::cpu
