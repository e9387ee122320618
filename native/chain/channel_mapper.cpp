#include "chain/channel_mapper.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace anr {
namespace {

Format with_channels(Format format, int channels) {
  format.channels = channels;
  return format;
}

}  // namespace

ChannelMapper::ChannelMapper(std::vector<Processor*> copies, int inputs, int outputs, int channels)
    : Processor(with_channels(copies.at(0)->format, channels)),
      copies_(std::move(copies)),
      inputs_(inputs),
      outputs_(outputs),
      ports_(std::max(inputs, outputs), format.max_frames) {
  const int width = std::min(inputs, outputs);
  require(width > 0 && int(copies_.size()) == (channels + width - 1) / width,
          "the copies do not cover the channels");
  for (const Processor* copy : copies_) {
    require(copy->latency() == latency(), "its instances disagree on their latency");
  }
}

shim_status ChannelMapper::process(float* const* audio, int frames) noexcept {
  shim_status result = SHIM_OK;
  for (int copy = 0, first = 0; first < format.channels; ++copy) {
    const int width = std::min({inputs_, outputs_, format.channels - first});
    for (int port = 0; port < inputs_; ++port) {
      std::copy_n(audio[first + port % width], frames, ports_[port]);
    }
    const shim_status status = copies_[copy]->process(ports_.rows(), frames);
    if (status != SHIM_OK) {
      result = status;
      failed_copy_ = copy;
    }
    gather(audio + first, width, frames);
    first += width;
  }
  return result;
}

void ChannelMapper::gather(float* const* group, int width, int frames) const noexcept {
  for (int c = 0; c < width; ++c) {
    const int sources = (outputs_ - c + width - 1) / width;
    const float share = 1.0f / float(sources);
    for (int i = 0; i < frames; ++i) group[c][i] = share * ports_[c][i];
    for (int port = c + width; port < outputs_; port += width) {
      for (int i = 0; i < frames; ++i) group[c][i] += share * ports_[port][i];
    }
  }
}

void ChannelMapper::reset() noexcept {
  for (Processor* copy : copies_) copy->reset();
}

void ChannelMapper::set_parameter(int id, float value) noexcept {
  for (Processor* copy : copies_) copy->set_parameter(id, value);
}

}  // namespace anr
