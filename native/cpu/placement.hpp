// Gives each tensor a place in the scratch, reusing memory as soon as its last reader has run.
#pragma once
#include <map>

#include "cpu/layers.hpp"

namespace anr::cpu {

class Placement {
 public:
  // Each record starts with `reserved` floats that are the caller's.
  Placement(const Plan& plan, const std::vector<Step>& steps, int reserved);

  // To be called for each node in the order of the schedule.
  void place(const Step& step, const Node& node, Layer& layer);

  Place of(const Tensor* tensor) const { return uses_.at(tensor).place; }
  int shared_size() const { return shared_.size; }
  int record_size() const { return records_.size; }

 private:
  struct Area {
    int take(int floats);

    std::map<int, int> taken;  // Maps the start of each range in use to its end.
    int size = 0;
  };
  struct Use {
    const Step* writer = nullptr;
    int reads_left = 0;
    Place place{0, true};
  };

  Area& area(Place place) { return place.per_frame ? records_ : shared_; }
  void release_if_unread(const Tensor* tensor);

  std::map<const Tensor*, Use> uses_;
  Area shared_, records_;
};

}  // namespace anr::cpu
