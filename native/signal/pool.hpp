// The signal path scheduled for a pool: mono streams at the model's own rate, whose owner writes
// their hops and jobs straight into slots of depth 1.
//
// Most streams need nothing from the path there, and cost nothing here. One that does is given a
// path, which works in the slots' buffers. Its input and job are put back after each step.
#pragma once
#include <map>

#include "core/workers.hpp"
#include "signal/path.hpp"

struct shim_pool {
  // Borrows the slots.
  shim_pool(anr::Slots& slots, int threads) : slots_(slots), workers_(threads) {}

  // From now on the slot's stream goes through a path with those options.
  void add_path(int slot, const anr::PathOptions& options);
  void remove_path(int slot) noexcept { streams_.erase(slot); }

  shim_status step() noexcept;

 private:
  struct Stream {
    Stream(const anr::Framing& model, const anr::PathOptions& options, int own_slot)
        : path(model, {model.sample_rate, 1, model.hop, model.hop}, options, 1),
          slot(own_slot),
          input(model.hop) {}

    anr::Path path;
    const int slot;
    std::vector<float> input;  // This and the job are as the pool's owner wrote them.
    shim_job job{};
    bool sent = false;
  };

  void send(Stream& stream) noexcept;
  void receive(Stream& stream) noexcept;

  anr::Slots& slots_;
  anr::Workers workers_;
  std::map<int, Stream> streams_;
  std::vector<Stream*> running_;
};

namespace anr {
using Pool = shim_pool;
}
