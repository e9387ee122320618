#include "signal/pool.hpp"

#include <algorithm>

#include "core/samples.hpp"

using namespace anr;

namespace {
// A thread takes this many streams at a time. Fewer are done before another thread has woken.
constexpr int kStreamsAtOnce = 64;
}  // namespace

void shim_pool::add_path(int slot, const PathOptions& options) {
  running_.reserve(slots_.view.capacity);
  streams_.try_emplace(slot, framing_of(slots_), options, slot);
}

shim_status shim_pool::step() noexcept {
  running_.clear();
  for (auto& [slot, stream] : streams_) {
    if (slots_.job(0, slot).hops > 0) running_.push_back(&stream);
  }
  const auto for_each_stream = [&](auto move) {
    const int count = int(running_.size());
    workers_.for_each((count + kStreamsAtOnce - 1) / kStreamsAtOnce, [&](int group, int) {
      const int first = group * kStreamsAtOnce, end = std::min(count, first + kStreamsAtOnce);
      for (int i = first; i < end; ++i) (this->*move)(*running_[i]);
    });
  };
  for_each_stream(&Pool::send);
  const shim_status status = slots_.run(0);
  for_each_stream(&Pool::receive);
  return status;
}

void shim_pool::send(Stream& stream) noexcept {
  const int hop = slots_.view.hop;
  float* input = slots_.input(0, stream.slot);
  // A hop with a bad sample is left for the slots to refuse, so that no state moves on.
  stream.sent = find_bad_sample(input, hop) < 0;
  if (!stream.sent) return;
  shim_job& job = slots_.job(0, stream.slot);
  stream.job = job;
  std::copy_n(input, hop, stream.input.begin());
  if (job.fresh) stream.path.reset();
  stream.path.set_dry(job.dry);
  stream.path.set_post_filter(job.post_filter);
  stream.path.write(&input, hop);
  stream.path.send(&input, 1);
  job = stream.path.next_job(1);
}

void shim_pool::receive(Stream& stream) noexcept {
  if (!stream.sent) return;
  float *input = slots_.input(0, stream.slot), *output = slots_.output(0, stream.slot);
  slots_.job(0, stream.slot) = stream.job;
  std::copy(stream.input.begin(), stream.input.end(), input);
  stream.path.receive(&output, 1);
  stream.path.read(&input, &output, slots_.view.hop);
}
