#include "bindings/gpu.h"

#include "core/guard.hpp"
#include "gpu/graph_slots.hpp"

shim_gpu_graphs* shim_gpu_graphs_create(const shim_slots_view* view, const shim_gpu_replay* replays,
                                        int32_t count) {
  return anr::guard([&] { return new anr::Graphs(*view, {replays, replays + count}); });
}

void shim_gpu_graphs_destroy(shim_gpu_graphs* graphs) { delete graphs; }

shim_slots* shim_gpu_slots_create(const shim_slots_view* view, const shim_gpu_queue* queue,
                                  shim_gpu_graphs* graphs) {
  return anr::guard([&] { return new anr::GraphSlots(*view, *queue, graphs); });
}

void shim_gpu_slots_switch(shim_slots* slots, shim_gpu_graphs* graphs) {
  static_cast<anr::GraphSlots*>(slots)->switch_to(graphs);
}
