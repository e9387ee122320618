// Processors made of processors. See chain/chain.hpp and chain/channel_mapper.hpp.
#pragma once
#include "bindings/processor.h"

SHIM_API shim_processor* shim_chain_create(const shim_format* format, shim_processor** stages,
                                           int32_t count);
SHIM_API void shim_chain_set_bypass(shim_processor* chain, int32_t stage, int32_t on);
SHIM_API int32_t shim_chain_stage_latency(const shim_processor* chain, int32_t stage);
SHIM_API int32_t shim_chain_failed_stage(const shim_processor* chain);

SHIM_API shim_processor* shim_channel_mapper_create(shim_processor** copies, int32_t count,
                                                    int32_t inputs, int32_t outputs,
                                                    int32_t channels);
SHIM_API int32_t shim_channel_mapper_failed_copy(const shim_processor* mapper);
