#include "signal/path.hpp"

#include <algorithm>
#include <utility>

#include "core/samples.hpp"

namespace anr {

Path::Path(const Framing& model, const Format& format, const PathOptions& options,
           int hops_under_way, Timing timing)
    : Path(model, format, options, hops_under_way, timing,
           RoundTrip(format.sample_rate, model.sample_rate,
                     model.delay + (links(options, format.channels) ? model.hop : 0))) {}

Path::Path(const Framing& model, const Format& format, const PathOptions& options,
           int hops_under_way, Timing timing, const RoundTrip& trip)
    : hop_(model.hop),
      latency_(timing == Timing::kStream ? trip.latency(format.block, hop_) : 0),
      limit_(format, latency_),
      safeguards_(options.safeguards) {
  channels_.reserve(format.channels);
  for (int c = 0; c < format.channels; ++c) {
    channels_.push_back({trip.way_in(format.max_frames + trip.outer_frames(hop_) + 1),
                         trip.way_out(latency_, trip.inner_frames(format.max_frames + 1) + hop_),
                         BandFill(format.sample_rate, model), std::nullopt, OffsetFinder()});
    if (options.keep_quiet_speech) channels_.back().rider.emplace(model, hops_under_way);
  }
  if (links(options, format.channels)) link_.emplace(model, format.channels, hops_under_way);
}

void Path::reset() noexcept {
  for (Channel& channel : channels_) {
    channel.way_in.reset();
    channel.way_out.reset();
    channel.fill.reset();
    channel.offset = {};
    if (channel.rider) channel.rider->reset();
  }
  if (link_) link_->reset();
  limit_.reset();
  fresh_ = true;
}

void Path::set_keep_quiet_speech(bool on) noexcept {
  for (Channel& channel : channels_) channel.rider->set_enabled(on);
}

void Path::write(const float* const* input, int frames) noexcept {
  for (size_t c = 0; c < channels_.size(); ++c) channels_[c].way_in.write(input[c], frames);
}

void Path::send(float* const* model_input, int hops, Workers* helpers) noexcept {
  for (int c = 0; c < int(channels_.size()); ++c) {
    Channel& channel = channels_[c];
    float* audio = model_input[c];
    channel.way_in.read(audio, hops * hop_, helpers);
    // Resampling can overshoot the largest sample that slots take.
    std::transform(audio, audio + hops * hop_, audio, made_safe);
    if (!link_ && !channel.rider && !channel.fill.has_work()) continue;
    for (int hop = 0; hop < hops; ++hop) prepare_hop(c, audio + hop * hop_);
  }
}

void Path::prepare_hop(int c, float* hop) noexcept {
  Channel& channel = channels_[c];
  // These stages work without a DC offset. It is put back for the model's own safeguard, which can
  // also take it out of the frames that came before it was found.
  const float offset = safeguards_ ? channel.offset.follow(hop, hop_) : 0;
  if (offset != 0 && channel.offset.was_there_from_start()) {
    channel.fill.forget_level();
    if (channel.rider) channel.rider->start_again();
  }
  for (int i = 0; offset != 0 && i < hop_; ++i) hop[i] -= offset;
  if (link_) link_->remember(c, hop, 1);
  if (channel.rider) channel.rider->raise(hop, safeguards_);
  channel.fill.add(hop, 1);
  for (int i = 0; offset != 0 && i < hop_; ++i) hop[i] += offset;
}

shim_job Path::next_job(int hops) noexcept {
  return {hops, std::exchange(fresh_, false), safeguards_, /*dry=*/0, post_filter_};
}

void Path::receive(float* const* model_output, int hops) noexcept {
  for (size_t c = 0; c < channels_.size(); ++c) {
    if (channels_[c].rider) channels_[c].rider->lower(model_output[c], hops);
  }
  if (link_) link_->apply(model_output, hops);
  for (size_t c = 0; c < channels_.size(); ++c) {
    channels_[c].way_out.write(model_output[c], hops * hop_);
  }
}

int64_t Path::hops_missing(int64_t frames) const noexcept {
  return (channels_[0].way_out.missing(frames) + hop_ - 1) / hop_;
}

void Path::read(const float* const* input, float* const* output, int frames, shim_totals* totals,
                Workers* helpers) noexcept {
  if (input) limit_.remember(input, frames);
  for (size_t c = 0; c < channels_.size(); ++c)
    channels_[c].way_out.read(output[c], frames, helpers);
  if (input) limit_.mix_into(output, frames, totals);
}

}  // namespace anr
