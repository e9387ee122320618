#include "plugins/export/installed_model.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <filesystem>
#include <mutex>
#include <tuple>

#include "core/error.hpp"

namespace anr::plugin {
namespace {

namespace fs = std::filesystem;

fs::path plan_beside_library() {
  Dl_info library;
  if (!dladdr(reinterpret_cast<void*>(&plan_beside_library), &library)) return {};
  std::error_code failed;
  const fs::path resolved = fs::canonical(library.dli_fname, failed);
  return fs::path(failed ? library.dli_fname : resolved).replace_extension("plan");
}

// Found as the library loads: the host may have named it relative to a folder that it then leaves.
const fs::path kPlanPath = plan_beside_library();

// Changes when the file is rewritten, replaced or removed.
auto plan_stamp() {
  struct stat status = {};
  stat(kPlanPath.c_str(), &status);
  std::error_code ignored;
  return std::tuple(status.st_ino, status.st_size, fs::last_write_time(kPlanPath, ignored));
}

}  // namespace

std::shared_ptr<const anr_model> installed_model() {
  static std::mutex mutex;
  static std::shared_ptr<const anr_model> model;
  static decltype(plan_stamp()) loaded_stamp;

  const std::lock_guard lock(mutex);
  const auto stamp = plan_stamp();
  if (!model || stamp != loaded_stamp) {
    anr_model* opened = anr_model_open(kPlanPath.c_str());
    if (!opened) throw Error(std::string(anr_last_error()) + "; `anr plugins install` writes it");
    model.reset(opened, anr_model_close);
    loaded_stamp = stamp;
  }
  return model;
}

}  // namespace anr::plugin
