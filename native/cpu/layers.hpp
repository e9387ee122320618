// A node of the schedule, with its weights packed and its operands placed.
#pragma once
#include <memory>

#include "cpu/packing.hpp"
#include "cpu/schedule.hpp"

namespace anr::cpu {

// Where a tensor lies in a thread's scratch.
struct Place {
  int offset = 0;
  bool per_frame = false;  // Otherwise all frames use the same memory, one after the other.
};

// The frames that go through the network together. They come in turns: the frames of one turn are
// of different streams, and a stream's frames are in the order of time.
struct Frames {
  float* shared;
  Rows<float> records;  // What each frame has to itself.
  int count = 0, turns = 0;
  float* states[kMaxFrames] = {};  // Of each frame's stream.
  int turn_ends[kMaxFrames] = {};
  float retentions[kMaxFrames] = {};  // The share of its state that a GRU keeps before each frame.

  float* at(Place place, int frame) const {
    return (place.per_frame ? records.data + frame * records.stride : shared) + place.offset;
  }
};

class Layer {
 public:
  virtual ~Layer() = default;

  // A layer of a frame-by-frame step is given one frame, and any other all of them.
  virtual void run(const Frames& frames, int first, int count) const noexcept = 0;

  // The floats it needs: for each frame while it runs, and for each stream, starting as zeros.
  int work_size = 0, state_size = 0;

  // Set by the model before it runs.
  Place input, addend, output, work;
  int state_offset = 0;
};

std::unique_ptr<Layer> make_layer(const Node& node, const Kernels& kernels, Packer& packer);

}  // namespace anr::cpu
