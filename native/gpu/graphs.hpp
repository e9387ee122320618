// The captured graphs of one set of weights, and the choice among them.
#pragma once
#include <vector>

#include "core/slot_types.h"
#include "gpu/types.h"

struct shim_gpu_graphs {
  shim_gpu_graphs(const shim_slots_view& view, std::vector<shim_gpu_replay> replays);

  // The smallest replay that covers the work of the submission with that serial number.
  const shim_gpu_replay& choose(int bank, uint64_t serial, int slots, int hops) const noexcept {
    return *find(bank, int(serial % parities_), slots, hops);
  }

 private:
  const shim_gpu_replay* find(int bank, int parity, int slots, int hops) const noexcept;

  std::vector<shim_gpu_replay> replays_;  // Smallest first.
  int parities_ = 1;
};

namespace anr {
using Graphs = shim_gpu_graphs;
}
