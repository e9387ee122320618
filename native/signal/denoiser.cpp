#include "signal/denoiser.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "signal/totals.hpp"

namespace anr {

Denoiser::Denoiser(Slots& slots, const Format& outer, const PathOptions& options,
                   shim_hearing* hearing)
    : Processor(outer),
      slots_(slots),
      hearing_(hearing),
      path_(framing_of(slots), outer, options, slots.view.banks * slots.view.depth),
      rows_(outer.channels) {
  require(outer.channels <= slots.view.capacity, "there are more channels than slots");
}

// The hops are cut into pieces of the slots' depth, and one piece is under way in each bank. After
// a failure the rest go round the slots, so that the two halves of the path stay in step.
shim_status Denoiser::process(float* const* audio, int frames) noexcept {
  if (frames == 0) return SHIM_OK;
  path_.write(audio, frames);
  const int banks = slots_.view.banks, depth = slots_.view.depth, hops = path_.hops_ready();
  const int pieces = (hops + depth - 1) / depth;
  const auto hops_in = [&](int piece) { return std::min(depth, hops - piece * depth); };
  shim_status status = SHIM_OK;
  for (int sent = 0, received = 0; received < pieces;) {
    if (sent < pieces && sent - received < banks) {
      const int bank = sent % banks;
      send(bank, hops_in(sent++));
      if (status == SHIM_OK) status = slots_.submit(bank);
    } else {
      const int bank = received % banks;
      if (status == SHIM_OK) status = slots_.wait(bank, Slots::kForever);
      receive(bank, hops_in(received++), status != SHIM_OK);
    }
  }
  path_.read(audio, audio, frames, hearing_ ? hearing_->totals : nullptr);
  return status;
}

void Denoiser::send(int bank, int hops) noexcept {
  const shim_job job = path_.next_job(hops);
  for (int c = 0; c < format.channels; ++c) {
    rows_[c] = slots_.input(bank, c);
    slots_.job(bank, c) = job;
  }
  path_.send(rows_.data(), hops);
}

void Denoiser::receive(int bank, int hops, bool failed) noexcept {
  for (int c = 0; c < format.channels; ++c) {
    rows_[c] = slots_.output(bank, c);
    if (failed) std::fill_n(rows_[c], hops * slots_.view.hop, 0.0f);
  }
  path_.receive(rows_.data(), hops);
  if (hearing_ && !failed) note_reports(bank, hops);
}

void Denoiser::note_reports(int bank, int hops) noexcept {
  const int noted = int(std::min<int64_t>(hops, hearing_->capacity - hearing_->hops));
  for (int c = 0; c < format.channels; ++c) {
    const shim_report* reports = &slots_.report(bank, c);
    for (int hop = 0; hop < noted; ++hop) {
      hearing_->local_snr[(hearing_->hops + hop) * format.channels + c] = reports[hop].lsnr;
    }
    if (hearing_->totals)
      count_speech(rows_[c], reports, slots_.view.hop, hops, hearing_->totals[c]);
  }
  hearing_->hops += noted;
}

void Denoiser::set_parameter(int id, float value) noexcept {
  if (id == SHIM_DENOISER_DRY) path_.set_dry(value);
  if (id == SHIM_DENOISER_POST_FILTER) path_.set_post_filter(value);
}

}  // namespace anr
