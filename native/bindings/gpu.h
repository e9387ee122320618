// Slots that replay CUDA graphs. See gpu/graph_slots.hpp.
// The driver's handles and functions come as plain addresses, so the shim links no CUDA.
#pragma once
#include "bindings/slots.h"
#include "gpu/types.h"

typedef struct shim_gpu_graphs shim_gpu_graphs;

// Each bank needs, for each parity that is used, a replay of the view's whole capacity and depth.
SHIM_API shim_gpu_graphs* shim_gpu_graphs_create(const shim_slots_view* view,
                                                 const shim_gpu_replay* replays, int32_t count);
SHIM_API void shim_gpu_graphs_destroy(shim_gpu_graphs* graphs);

// Borrows the graphs.
SHIM_API shim_slots* shim_gpu_slots_create(const shim_slots_view* view, const shim_gpu_queue* queue,
                                           shim_gpu_graphs* graphs);
// Any thread. Once it returns the former graphs are not launched again, but may still be running.
SHIM_API void shim_gpu_slots_switch(shim_slots* slots, shim_gpu_graphs* graphs);
