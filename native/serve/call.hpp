// The signal path scheduled for one connection. Its hops go to a pool through lanes, and the thread
// serves other calls until they are back. The samples and the latency are those of a stream.
#pragma once
#include <deque>

#include "serve/exchange.hpp"
#include "signal/gap_filler.hpp"
#include "signal/path.hpp"

struct shim_call {
  // `lanes` has an index for each channel. The format's max_frames last SHIM_LANE_MS at most.
  shim_call(anr::Exchange& exchange, const int32_t* lanes, const anr::Format& format,
            shim_encoding encoding, const anr::PathOptions& options);

  int latency() const noexcept { return path_.latency(); }

  // A message goes through the lanes in pieces of the format's max_frames.
  shim_status start(uint8_t* message, int frames) noexcept;
  shim_status resume() noexcept;

  void set(float dry, float post_filter) noexcept;
  void reset() noexcept;

 private:
  struct Channel {
    Channel(anr::Lane& own_lane, int model_rate);

    anr::Lane& lane;
    anr::GapFiller gap_filler;
    int warming = 0;  // Samples until a restarted model gives audio again.
  };

  void send_piece() noexcept;
  bool piece_is_back() const noexcept;
  void answer_piece() noexcept;
  void bridge_restarts(Channel& channel) noexcept;

  anr::Exchange& exchange_;
  const anr::Format format_;
  const shim_encoding encoding_;
  anr::Path path_;
  std::deque<Channel> channels_;
  std::vector<float*> lane_audio_;
  anr::Planar audio_;

  uint8_t* piece_ = nullptr;
  int frames_left_ = 0, piece_frames_ = 0, piece_hops_ = 0;
};

namespace anr {
using Call = shim_call;
}
