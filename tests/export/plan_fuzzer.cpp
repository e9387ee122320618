// The libFuzzer target for plan files: reads one and, if it is accepted, runs audio through it.
//
// Random bytes would fail at the checksum, so the mutator knows the format and seals what it makes.
// Every input is therefore a plan file as it stands, and a finding can be given to any host.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <utility>

#include "api/stream.hpp"
#include "core/crc32.hpp"
#include "core/error.hpp"

using namespace anr;

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

// The file as 32-bit words. The layout is stated again here so as to owe nothing to the reader.
using Words = std::vector<uint32_t>;
enum HeaderWord { kChecksum = 3, kLookahead, kTensors, kDispatches, kValues, kHeaderWords };
enum TensorWord { kKind = 10, kOffset, kSizes, kTensorWords = 16 };
enum DispatchWord { kOutput = 5, kInput, kDispatchWords = 12 };

class Mutant {
 public:
  Mutant(const uint8_t* data, size_t size, unsigned seed) : words_(size / 4), random_(seed) {
    std::copy_n(data, words_.size() * 4, bytes());
  }

  bool has_tables() const {
    return words_.size() >= kHeaderWords && words_[kTensors] && words_[kDispatches] &&
           values_at() <= words_.size();
  }

  void mutate() {
    const unsigned choice = below(10);
    if (choice < 1) return change_bytes();
    if (choice < 4) return change_word();
    if (choice < 8) return resize();
    if (choice < 9) return repeat_dispatch();
    drop_dispatch();
  }

  // Mostly makes room for the weights, and gives the header the right count and checksum.
  size_t seal(uint8_t* data, size_t max_size) {
    if (has_tables() && below(16)) {
      const size_t wanted = std::min<uint64_t>(values_at() + values_needed(), max_size / 4);
      words_.resize(std::max(wanted, values_at()), /*0.1f*/ 0x3DCCCCCD);
      words_[kValues] = uint32_t(words_.size() - values_at());
    }
    const size_t size = std::min(words_.size(), max_size / 4) * 4;
    words_[kChecksum] = crc32(bytes() + 4 * kLookahead, size - 4 * kLookahead);
    std::copy_n(bytes(), size, data);
    return size;
  }

 private:
  uint8_t* bytes() { return reinterpret_cast<uint8_t*>(words_.data()); }
  unsigned below(size_t bound) { return random_() % bound; }
  size_t tensor_at(size_t index) const { return kHeaderWords + index * kTensorWords; }
  size_t dispatch_at(size_t index) const {
    return tensor_at(words_[kTensors]) + index * kDispatchWords;
  }
  size_t values_at() const { return dispatch_at(words_[kDispatches]); }
  size_t any_tensor() { return tensor_at(below(words_[kTensors])); }
  size_t any_dispatch() { return dispatch_at(below(words_[kDispatches])); }

  uint32_t any_number() {
    const unsigned choice = below(8);
    if (choice == 0) return (1u << below(32)) + below(3) - 1;
    return choice == 1 ? ~below(3) : below(choice < 5 ? 8 : 70);
  }

  uint64_t values_needed() const {
    uint64_t needed = 0;
    for (size_t index = 0; index < words_[kTensors]; ++index) {
      const uint32_t* tensor = &words_[tensor_at(index)];
      uint32_t size = 1;
      for (int axis = 0; axis < 4; ++axis) size *= std::max(1u, tensor[kSizes + axis]);
      if (tensor[kKind] == 1) needed = std::max(needed, uint64_t(tensor[kOffset]) + size);
    }
    return needed;
  }

  void change_bytes() {
    const size_t size = 4 * (below(4) ? values_at() : words_.size());
    LLVMFuzzerMutate(bytes(), size, size);
  }

  void change_word() {
    const size_t choices[] = {kLookahead + below(4), any_tensor() + kKind + below(6),
                              any_dispatch() + below(5), any_dispatch() + below(kDispatchWords)};
    words_[choices[below(4)]] = any_number();
  }

  // Shapes must agree between tensors, so one size changes wherever it or a multiple of it stands.
  void resize() {
    const uint32_t from = words_[any_tensor() + kSizes + below(2)], to = any_number();
    const uint32_t multiple = 1 + below(4);
    const auto replace = [&](uint32_t& size) {
      if (size && (size == from || size == from * multiple))
        size = size == from ? to : to * multiple;
    };
    const size_t first = below(2) ? 0 : below(words_[kTensors]);
    for (size_t index = first; index < words_[kTensors]; ++index) {
      for (int axis = 0; axis < 4; ++axis) replace(words_[tensor_at(index) + kSizes + axis]);
    }
    if (below(2)) replace(words_[any_dispatch() + /*groups*/ 3]);
  }

  // The copy writes a new tensor, which a later operand may then read instead of the original.
  void repeat_dispatch() {
    const auto at = words_.begin() + any_dispatch();
    Words dispatch(at, at + kDispatchWords);
    if (dispatch[kOutput] >= words_[kTensors]) return;
    const auto output = words_.begin() + tensor_at(dispatch[kOutput]);
    Words tensor(output, output + kTensorWords);
    tensor[0] = 0x41414141 + (random_() & 0x0F0F0F0F);  // Four letters.
    const uint32_t original = std::exchange(dispatch[kOutput], words_[kTensors]);
    const auto copy = words_.insert(at + kDispatchWords, dispatch.begin(), dispatch.end());
    const auto end = words_.begin() + values_at() + kDispatchWords;
    for (auto later = copy + kDispatchWords; later < end; later += kDispatchWords) {
      if (later[kInput] == original && below(2)) later[kInput] = dispatch[kOutput];
    }
    words_.insert(words_.begin() + dispatch_at(0), tensor.begin(), tensor.end());
    ++words_[kTensors];
    ++words_[kDispatches];
  }

  // Its readers get its input instead.
  void drop_dispatch() {
    const size_t at = any_dispatch();
    const uint32_t output = words_[at + kOutput], input = words_[at + kInput];
    words_.erase(words_.begin() + at, words_.begin() + at + kDispatchWords);
    --words_[kDispatches];
    for (size_t later = at; later < values_at(); later += kDispatchWords) {
      std::replace(&words_[later + kInput], &words_[later + kInput + 2], output, input);
    }
  }

  Words words_;
  std::mt19937 random_;
};

std::vector<float> output_of(const std::shared_ptr<const cpu::Model>& model, int channels,
                             int depth) {
  // The network first runs once the look-ahead is filled, and reads its states a hop after that.
  const int frames = (model->lookahead + 2) * kHop;
  std::vector<float> audio(size_t(frames) * channels);
  for (size_t i = 0; i < audio.size(); ++i) audio[i] = float(i / channels * 37 % 101) / 500;
  anr_stream(model, {kSampleRate, channels, kHop, frames}, {}, depth)
      .interleaved.process(audio.data(), audio.data(), frames);
  return audio;
}

// The checksum picks the kernels, the precision and the width, so an input always runs alike.
void run(const Plan& plan, uint32_t checksum) {
  const auto pick = [&](int count) {
    return int(std::exchange(checksum, checksum / count) % count);
  };
  int kernel_sets = 1;
  while (cpu::usable_kernels(kernel_sets)) ++kernel_sets;
  const cpu::Kernels& kernels = *cpu::usable_kernels(pick(kernel_sets));
  using cpu::Precision;
  const Precision precision =
      std::array{Precision::kFp16, Precision::kInt8, Precision::kFp32, Precision::kFp32}[pick(4)];
  const auto model = std::make_shared<const cpu::Model>(plan, precision, kernels);

  // A layer that strays within the scratch memory escapes the sanitizer, but not this comparison.
  const int channels = 1 + pick(2);
  const std::vector<float> alone = output_of(model, 1, /*depth=*/1);
  const std::vector<float> batched = output_of(model, channels, /*depth=*/2 + pick(2));
  for (size_t i = 0; i < batched.size(); ++i) {
    const float expected = alone[i / channels];
    if (batched[i] == expected || (std::isnan(batched[i]) && std::isnan(expected))) continue;
    std::fprintf(stderr, "sample %zu is %a in a batch and %a alone\n", i, batched[i], expected);
    std::abort();
  }
}

std::vector<uint8_t> last_run;

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  // The corpus fills up with refusals, so half of the time is spent among plans that run.
  const bool walks = !last_run.empty() && seed % 2;
  Mutant mutant(walks ? last_run.data() : data, walks ? last_run.size() : size, seed);
  if (!mutant.has_tables() || max_size < 4 * kHeaderWords || seed % 32 == 0) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  mutant.mutate();
  return mutant.seal(data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static size_t runs = 0;
  try {
    const Plan plan(data, size);
    uint32_t checksum;
    std::memcpy(&checksum, data + 4 * kChecksum, sizeof checksum);
    run(plan, checksum);
    last_run.assign(data, data + size);
    if (++runs % 100 == 0) std::fprintf(stderr, "plans run: %zu\n", runs);
  } catch (const Error&) {
    // A refusal is the right answer to a bad file. Any other exception is a finding.
  }
  return 0;
}
