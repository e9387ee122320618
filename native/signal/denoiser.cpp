#include "signal/denoiser.hpp"

#include "signal/channel_link.hpp"
#include "signal/level_rider.hpp"

namespace anr {
namespace {

int most_hops(const Format& format) {
  return int(int64_t(format.max_frames) * (kSampleRate / kHop) / format.sample_rate) + 1;
}

}  // namespace

Denoiser::Denoiser(Slots& slots, const Format& outer, shim_denoiser_features features)
    : Processor(outer),
      runner_(slots, outer.channels, most_hops(outer), outer.sample_rate),
      rider_(features.keep_quiet_speech ? std::make_unique<LevelRider>(runner_) : nullptr),
      link_(features.link_channels && outer.channels > 1
                ? std::make_unique<ChannelLink>(rider_ ? *rider_ : runner_)
                : nullptr),
      adapter_(link_    ? *link_
               : rider_ ? *rider_
                        : runner_,
               outer),
      limit_(outer, adapter_.latency()) {}

shim_status Denoiser::process(float* const* audio, int frames) noexcept {
  if (frames == 0) return SHIM_OK;
  limit_.remember(audio, frames);
  const shim_status status = adapter_.process(audio, frames);
  limit_.mix_into(audio, frames);
  return status;
}

void Denoiser::reset() noexcept {
  adapter_.reset();
  limit_.reset();
}

void Denoiser::set_parameter(int id, float value) noexcept {
  if (id == SHIM_DENOISER_DRY) limit_.set_share(value);
  if (id == SHIM_DENOISER_POST_FILTER) runner_.set_post_filter(value);
}

}  // namespace anr
