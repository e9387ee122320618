// Drives the cpu back end with no Python in the process, for sanitizers and emulators.
//
//   backend_check kernels PLAN CLIP FOLDER STREAMS   writes FOLDER/ISA-PRECISION for each path
//   backend_check host PLAN CLIP                     odd rates and block sizes, streams and batches
//   backend_check swap PLAN CLIP                     swaps weights while threads run clips
//
// CLIP and the outputs are raw floats. A failed check exits with 1.
#include <cmath>
#include <cstdio>

#include "core/error.hpp"
#include "cpu/slots.hpp"
#include "signal/clip_batch.hpp"
#include "signal/denoiser.hpp"
#include "signal/interleaved.hpp"

namespace anr::cpu {
// Linked only where its speed allows.
extern const Kernels kSixteenLaneKernels __attribute__((weak));
}  // namespace anr::cpu

namespace {

using namespace anr;
using Audio = std::vector<float>;
using SharedModel = std::shared_ptr<const cpu::Model>;

template <class T>
std::vector<T> read_file(const char* path) {
  std::FILE* file = std::fopen(path, "rb");
  require(file && std::fseek(file, 0, SEEK_END) == 0, "cannot open a file");
  std::vector<T> items(std::ftell(file) / sizeof(T));
  std::rewind(file);
  require(std::fread(items.data(), sizeof(T), items.size(), file) == items.size(), "short read");
  std::fclose(file);
  return items;
}

void write_file(const std::string& path, const Audio& audio) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  require(file && std::fwrite(audio.data(), sizeof(float), audio.size(), file) == audio.size() &&
              std::fclose(file) == 0,
          "cannot write a file");
}

// Slots with buffers of exactly their size, so that a sanitizer sees any step beyond them.
struct Rig {
  Rig(const SharedModel& model, int capacity, int depth, int banks, int threads)
      : input(size_t(banks) * capacity * depth * kHop),
        output(input.size()),
        jobs(banks * capacity),
        reports(jobs.size() * depth),
        slots({capacity, depth, banks, kSampleRate, kHop, model->delay(), input.data(),
               output.data(), jobs.data(), reports.data()},
              model, threads) {}

  // Runs the clip in every slot, and requires the same bits from all.
  Audio run(const Audio& clip) {
    Audio clean;
    const int capacity = slots.view.capacity, total = int(clip.size()) / kHop;
    for (int done = 0, hops; done < total; done += hops) {
      hops = std::min(slots.view.depth, total - done);
      for (int slot = 0; slot < capacity; ++slot) {
        std::copy_n(&clip[done * kHop], hops * kHop, slots.input(0, slot));
        slots.job(0, slot) = {hops, done == 0, 0, 0.1f, 0.02f};
      }
      require(slots.run(0) == SHIM_OK, "the slots failed");
      const float* first = slots.output(0, 0);
      for (int slot = 1; slot < capacity; ++slot) {
        require(std::equal(first, first + hops * kHop, slots.output(0, slot)), "slots differ");
      }
      clean.insert(clean.end(), first, first + hops * kHop);
    }
    return clean;
  }

  Audio input, output;
  std::vector<shim_job> jobs;
  std::vector<shim_report> reports;
  cpu::Slots slots;
};

void check_kernels(const Plan& plan, const Audio& clip, const std::string& folder, int streams) {
  std::vector<const cpu::Kernels*> all;
  while (const cpu::Kernels* kernels = cpu::usable_kernels(int(all.size()))) all.push_back(kernels);
  if (&cpu::kSixteenLaneKernels) all.push_back(&cpu::kSixteenLaneKernels);
#if defined(__x86_64__)
  cpu::Kernels without_vnni = cpu::kAvx512Kernels;
  without_vnni.name = "avx512-alone";
  if (all[0]->name == cpu::kAvx512Kernels.name) all.push_back(&without_vnni);
#endif
  const std::pair<cpu::Precision, const char*> precisions[] = {{cpu::Precision::kFp32, "-fp32"},
                                                               {cpu::Precision::kFp16, "-fp16"},
                                                               {cpu::Precision::kInt8, "-int8"}};
  for (const cpu::Kernels* kernels : all) {
    for (const auto& [precision, suffix] : precisions) {
      const auto model = std::make_shared<const cpu::Model>(plan, precision, *kernels);
      const Audio clean = Rig(model, 1, 1, 1, 1).run(clip);
      for (int capacity = 1; capacity <= streams; capacity += 1 + capacity / 3) {
        require(Rig(model, capacity, capacity % 2 ? 64 : 1, 1, 2).run(clip) == clean,
                "the shape of the slots changed the samples");
      }
      write_file(folder + "/" + kernels->name + suffix, clean);
    }
  }
}

// Stereo, with the latency taken off.
Audio through_stream(const SharedModel& model, const Audio& clip, Format format,
                     const PathOptions& options, int depth) {
  Rig rig(model, 2, depth, depth > 1 ? 2 : 1, depth > 1 ? 2 : 1);
  Denoiser denoiser(rig.slots, format, options);
  denoiser.set_parameter(SHIM_DENOISER_DRY, 0.25f);
  denoiser.reset();
  Interleaved stream(denoiser);
  const int frames = cpu::round_up(int(clip.size() / 2) + denoiser.latency(), format.block);
  Audio audio = clip;
  audio.resize(2 * size_t(frames));
  for (int done = 0, blocks = 1, count; done < frames; done += count, blocks = blocks * 5 % 997) {
    count = std::min(frames - done, blocks * format.block);
    require(stream.process(&audio[2 * done], &audio[2 * done], count) == SHIM_OK, "stream failed");
  }
  const auto start = audio.begin() + 2 * denoiser.latency();
  return {start, start + clip.size()};
}

// The same stereo, beside clips that are too short to fill a hop.
Audio through_batch(const SharedModel& model, const Audio& clip, int rate,
                    const PathOptions& options) {
  Rig rig(model, 3, 5, 2, 2);
  Audio clean(clip.size()), one(1), few(479);
  const int64_t frames = clip.size() / 2;
  shim_totals totals[2] = {};
  const std::vector<shim_clip> clips{{&clip[0], clean.data(), frames, 2, totals},
                                     {&clip[0], one.data(), 1, 1, nullptr},
                                     {&clip[0], few.data(), 479, 1, nullptr}};
  ClipBatch batch(rig.slots, clips, {rate, options, 0.25f, 0, /*delayed=*/0}, 2);
  shim_status status;
  while ((status = batch.step()) == SHIM_PENDING) continue;
  require(status == SHIM_OK, "the batch failed");
  return clean;
}

void check_host(const Plan& plan, const Audio& clip) {
  const auto model = std::make_shared<const cpu::Model>(plan);
  for (const int rate : {1000, 8000, 11025, 22051, 44100, 47999, 48000, 96000, 768000}) {
    const Audio part(clip.begin(), clip.begin() + std::min<int>(clip.size(), 960 + rate / 20 * 2));
    const PathOptions options{rate % 2, rate % 3 == 0, 1};
    const Audio expected = through_batch(model, part, rate, options);
    for (const int block : {1, 7, 441, 480}) {
      const Audio clean =
          through_stream(model, part, {rate, 2, block, block * 3}, options, 1 + block % 3);
      for (size_t i = 0; i < clean.size(); ++i) {
        require(std::fabs(clean[i] - expected[i]) < 1e-5f, "a stream and a batch differ");
      }
    }
  }
}

void check_swap(const Plan& plan, const Audio& clip) {
  const auto make_model = [&] { return std::make_shared<const cpu::Model>(plan); };
  const Audio expected = Rig(make_model(), 1, 1, 1, 1).run(clip);
  for (const auto& [capacity, depth] : {std::pair{1, 1}, {1, 200}, {13, 20}, {17, 1}}) {
    Rig rig(make_model(), capacity, depth, 1, 3);
    std::atomic<bool> done{false};
    std::thread swapper([&] {
      do rig.slots.swap(make_model());
      while (!done);
    });
    const Audio clean = rig.run(clip);
    done = true;
    swapper.join();
    require(clean == expected, "swapping in the same weights changed the samples");
  }
}

}  // namespace

int main(int count, char** arguments) try {
  require(count >= 4, "too few arguments");
  const std::string mode = arguments[1];
  const auto bytes = read_file<char>(arguments[2]);
  const Plan plan(bytes.data(), bytes.size());
  const Audio clip = read_file<float>(arguments[3]);
  if (mode == "kernels" && count == 6) {
    check_kernels(plan, clip, arguments[4], std::stoi(arguments[5]));
  } else if (mode == "host") {
    check_host(plan, clip);
  } else {
    require(mode == "swap", "unknown mode");
    check_swap(plan, clip);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
