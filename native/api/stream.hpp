// A denoiser on the cpu back end that owns all it needs, for callers with no Python to do so.
#pragma once
#include "anr.h"
#include "cpu/slots.hpp"
#include "signal/denoiser.hpp"
#include "signal/interleaved.hpp"

struct anr_stream {
  anr_stream(const std::shared_ptr<const anr::cpu::Model>& model, const anr::Format& format,
             const anr::PathOptions& options);

  std::vector<float> input, output;
  std::vector<shim_job> jobs;
  std::vector<shim_report> reports;
  anr::cpu::Slots slots;
  anr::Denoiser denoiser;
  anr::Interleaved interleaved;
};
