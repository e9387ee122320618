// The slots of the cpu back end. All work is done within submit().
//
// The slots that have hops are divided into groups, and a group's hops are cut into chunks. Threads
// take chunks in order. Neither the grouping nor the threads change a bit of any slot's output.
#pragma once
#include "core/handoff.hpp"
#include "core/slots.hpp"
#include "core/workers.hpp"
#include "cpu/chunk.hpp"
#include "cpu/wavefront.hpp"

namespace anr::cpu {

class Slots final : public anr::Slots {
 public:
  // The view's delay is the model's. A probe needs one thread.
  Slots(const shim_slots_view& buffers, std::shared_ptr<const Model> model, int threads,
        Probe probe = nullptr);

  shim_status submit(int bank) noexcept override;

  // One thread at a time may call this, even while another submits. The next submission runs the
  // new model, and every slot keeps its state. If the model does not fit, it throws and changes
  // nothing.
  void check_swap(const Model& next) const;
  void swap(std::shared_ptr<const Model> next);

 private:
  // How the work of one submission is cut.
  struct Split {
    int groups;
    int chunk_turns;  // Hops of each slot in a chunk.
    int chunks;       // Chunks in each group.
    bool overlaps;    // Whether threads may be at work on the same group at once.
  };

  void find_active(int bank) noexcept;
  Split split(int bank) const noexcept;
  void run_chunk(const Model& model, int bank, const Split& split, int task, int worker) noexcept;

  std::shared_ptr<const Model> model_;
  Handoff<const Model> handoff_;
  const Probe probe_;
  const size_t state_size_, scratch_size_;
  Workers workers_;
  Buffer states_, scratch_;
  std::vector<int> active_;
  // The hops that each slot has run, counted up to the look-ahead, or -1 before its first job.
  std::vector<int8_t> hops_seen_;
  Wavefront wavefront_;
};

}  // namespace anr::cpu
