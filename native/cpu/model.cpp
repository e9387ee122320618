#include "cpu/model.hpp"

#include "core/error.hpp"
#include "cpu/placement.hpp"

namespace anr::cpu {
namespace {

// A little more than the packed weights take, unless their shapes need much padding.
size_t expected_bytes(const Plan& plan) {
  size_t values = 0;
  for (const Dispatch& d : plan.dispatches) {
    for (const Tensor* tensor : {d.weight, d.recurrent}) values += tensor ? tensor->size : 0;
  }
  return (values + values / 16 + 16384) * sizeof(float);
}

}  // namespace

Model::Model(const Plan& plan, Precision precision, const Kernels& isa)
    : kernels(isa),
      isa_name(precision == Precision::kInt8 ? isa.int8->name : isa.name),
      lookahead(plan.lookahead),
      weights_(expected_bytes(plan)) {
  const std::vector<Step> steps = schedule(plan);
  Packer packer(weights_, kernels, precision);
  Placement placement(plan, steps, kSpectrumFloats);
  for (const Step& step : steps) {
    steps_.push_back({step.frame_by_frame, {}});
    for (const Node& node : step.nodes) {
      auto layer = make_layer(node, kernels, packer);
      placement.place(step, node, *layer);
      layer->state_offset = state_size;
      state_size += round_up(layer->state_size, kLineFloats);
      require(state_size <= Plan::kMaxWorkingValues, "the plan is too large: so is its state");
      state_sizes_.push_back(layer->state_size);
      steps_.back().layers.push_back({std::move(layer), node.output->name, node.output->size});
    }
  }
  feat_erb = placement.of(plan.feat_erb);
  feat_spec = placement.of(plan.feat_spec);
  mask = placement.of(plan.mask);
  coefs = placement.of(plan.coefs);
  lsnr_unit = placement.of(plan.lsnr_unit);
  shared_size = placement.shared_size();
  // An odd number of cache lines, so that the rows of a product fall into different cache sets.
  record_size = placement.record_size() | kLineFloats;
}

bool Model::can_replace(const Model& other) const {
  return &kernels == &other.kernels && lookahead == other.lookahead &&
         state_sizes_ == other.state_sizes_ && step_count() == other.step_count() &&
         shared_size == other.shared_size && record_size == other.record_size;
}

void Model::run_step(int index, const Frames& frames, Probe probe) const noexcept {
  const LayerStep& step = steps_[index];
  const int count = step.frame_by_frame ? 1 : frames.count;
  for (int first = 0; first < frames.count; first += count) {
    for (const auto& [layer, name, size] : step.layers) {
      layer->run(frames, first, count);
      for (int frame = first; probe && frame < first + count; ++frame) {
        probe(name.c_str(), frames.at(layer->output, frame), size);
      }
    }
  }
}

}  // namespace anr::cpu
