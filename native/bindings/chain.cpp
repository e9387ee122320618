#include "bindings/chain.h"

#include "chain/chain.hpp"
#include "chain/channel_mapper.hpp"
#include "core/guard.hpp"

shim_processor* shim_chain_create(const shim_format* format, shim_processor** stages,
                                  int32_t count) {
  return anr::guard([&] { return new anr::Chain(*format, {stages, stages + count}); });
}

void shim_chain_set_bypass(shim_processor* chain, int32_t stage, int32_t on) {
  static_cast<anr::Chain*>(chain)->set_bypass(stage, on);
}

int32_t shim_chain_stage_latency(const shim_processor* chain, int32_t stage) {
  return static_cast<const anr::Chain*>(chain)->stage_latency(stage);
}

int32_t shim_chain_failed_stage(const shim_processor* chain) {
  return static_cast<const anr::Chain*>(chain)->failed_stage();
}

shim_processor* shim_channel_mapper_create(shim_processor** copies, int32_t count, int32_t inputs,
                                           int32_t outputs, int32_t channels) {
  return anr::guard([&] {
    return new anr::ChannelMapper({copies, copies + count}, inputs, outputs, channels);
  });
}

int32_t shim_channel_mapper_failed_copy(const shim_processor* mapper) {
  return static_cast<const anr::ChannelMapper*>(mapper)->failed_copy();
}
