// The functions of anr.h that concern no stream.
#include "api/model.hpp"

#include "core/guard.hpp"
#include "core/os.hpp"

using namespace anr;

namespace {

anr_model* make_model(const void* plan, size_t size) {
  return new anr_model{std::make_shared<const cpu::Model>(Plan(plan, size))};
}

// Messages have a fixed length, and a long path must not push the cause out of one.
std::string shortened(const std::string& path) {
  constexpr size_t kLongest = 250;
  return path.size() <= kLongest ? path : "..." + path.substr(path.size() - kLongest);
}

}  // namespace

int anr_api_version(void) { return ANR_API_VERSION; }
const char* anr_last_error(void) { return last_error(); }

anr_model* anr_model_open(const char* path) {
  return guard([&] {
    require(path, "the plan's path is NULL");
    try {
      // A mapped file could change after it was checked, or shrink and kill the process.
      const std::vector<char> bytes =
          os::read_file(path, Plan::kMaxFileBytes, "it is too large to be a plan file");
      return make_model(bytes.data(), bytes.size());
    } catch (const Error& error) {
      throw Error("cannot load " + shortened(path) + ": " + error.what());
    }
  });
}

anr_model* anr_model_open_memory(const void* plan, size_t size) {
  return guard([&] {
    require(plan, "the plan is NULL");
    return make_model(plan, size);
  });
}

void anr_model_close(anr_model* model) { delete model; }
