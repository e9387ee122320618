// A denoiser on the cpu back end that owns all it needs, for callers with no Python to do so.
#pragma once
#include "anr.h"
#include "cpu/slots.hpp"
#include "signal/denoiser.hpp"
#include "signal/interleaved.hpp"

struct anr_stream {
  // `depth` is the most hops of a block that share one pass over the weights.
  anr_stream(const std::shared_ptr<const anr::cpu::Model>& model, const anr::Format& format,
             const anr::PathOptions& options, int depth)
      : input(size_t(format.channels) * depth * anr::kHop),
        output(input.size()),
        jobs(format.channels),
        reports(size_t(format.channels) * depth),
        slots({format.channels, depth, /*banks=*/1, anr::kSampleRate, anr::kHop, model->delay(),
               input.data(), output.data(), jobs.data(), reports.data()},
              model, /*threads=*/1),
        denoiser(slots, format, options),
        interleaved(denoiser) {}

  std::vector<float> input, output;
  std::vector<shim_job> jobs;
  std::vector<shim_report> reports;
  anr::cpu::Slots slots;
  anr::Denoiser denoiser;
  anr::Interleaved interleaved;
};
