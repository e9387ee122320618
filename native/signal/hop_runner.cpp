#include "signal/hop_runner.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/samples.hpp"

namespace anr {

HopRunner::HopRunner(Slots& slots, int channels, int max_hops, int source_rate)
    : Processor({kSampleRate, channels, kHop, max_hops * kHop}),
      slots_(slots),
      fills_(channels, BandFill(source_rate)) {
  require(channels <= slots.view.capacity, "there are more channels than slots");
}

void HopRunner::reset() noexcept {
  fresh_ = true;
  for (BandFill& fill : fills_) fill.reset();
}

// The audio is cut into pieces of the slots' depth, and one piece is under way in each bank.
shim_status HopRunner::process(float* const* audio, int frames) noexcept {
  const int banks = slots_.view.banks, piece = slots_.view.depth * kHop;
  const int pieces = (frames + piece - 1) / piece;
  const auto length = [&](int index) { return std::min(piece, frames - index * piece); };
  for (int submitted = 0, collected = 0; collected < pieces;) {
    shim_status status;
    if (submitted < pieces && submitted - collected < banks) {
      const int bank = submitted % banks, count = length(submitted);
      for (int c = 0; c < format.channels; ++c) {
        const float* input = audio[c] + submitted * piece;
        std::transform(input, input + count, slots_.input(bank, c), made_safe);
        fills_[c].add(slots_.input(bank, c), count / kHop);
        slots_.job(bank, c) = {count / kHop, fresh_, /*safeguards=*/0, 0, post_filter_};
      }
      status = slots_.submit(bank);
      fresh_ = false;
      ++submitted;
    } else {
      const int bank = collected % banks;
      status = slots_.wait(bank, Slots::kForever);
      for (int c = 0; c < format.channels; ++c) {
        std::copy_n(slots_.output(bank, c), length(collected), audio[c] + collected * piece);
      }
      ++collected;
    }
    if (status != SHIM_OK) return status;
  }
  return SHIM_OK;
}

}  // namespace anr
