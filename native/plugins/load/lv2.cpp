#include "plugins/load/lv2.hpp"

#include <array>
#include <cstring>
#include <iterator>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/os.hpp"
#include "plugins/abi/lv2.hpp"

namespace anr::lv2 {
namespace {

// One numbering of URIs for the process, as a library may share what it mapped among instances.
class Urids {
 public:
  static Urid map(void*, const char* uri) {
    Urids& self = shared();
    const std::lock_guard lock(self.mutex_);
    const auto [entry, added] = self.numbers_.emplace(uri, Urid(self.uris_.size() + 1));
    if (added) self.uris_.push_back(entry->first.c_str());
    return entry->second;
  }

  static const char* unmap(void*, Urid urid) {
    Urids& self = shared();
    const std::lock_guard lock(self.mutex_);
    return urid - 1 < self.uris_.size() ? self.uris_[urid - 1] : nullptr;
  }

 private:
  static Urids& shared() {
    static Urids urids;
    return urids;
  }

  std::mutex mutex_;
  std::map<std::string, Urid> numbers_;
  std::vector<const char*> uris_;
};

Urid urid_of(const char* uri) { return Urids::map(nullptr, uri); }

UridMap urid_map{nullptr, Urids::map};
UridUnmap urid_unmap{nullptr, Urids::unmap};

// The options, which differ among instances, come first.
const std::array<Feature, 4> kFeatures{{{kOptions, nullptr},
                                        {kUridMap, &urid_map},
                                        {kUridUnmap, &urid_unmap},
                                        {kBoundedBlockLength, nullptr}}};

struct alignas(8) EventPort {
  AtomSequence header;
  char room[SHIM_EVENT_PORT_BYTES];
  Atom empty;  // What the header is before each run.
};

class Running final : public Instance {
 public:
  Running(const Descriptor& descriptor, const char* bundle, const Format& format)
      : descriptor_(descriptor), most_frames_(format.max_frames), rate_(float(format.sample_rate)) {
    options_[0] = {0, 0, urid_of(kMinBlockLength), 4, urid_of(kAtomInt), &least_frames_};
    options_[1] = {0, 0, urid_of(kMaxBlockLength), 4, urid_of(kAtomInt), &most_frames_};
    options_[2] = {0, 0, urid_of(kSampleRateOption), 4, urid_of(kAtomFloat), &rate_};
    features_[0].data = options_;
    for (size_t i = 0; i < features_.size(); ++i) feature_list_[i] = &features_[i];
    handle_ = descriptor.instantiate(&descriptor, format.sample_rate, bundle, feature_list_);
    require(handle_, "the plugin refused to start; it may not take this sample rate");
  }
  ~Running() override {
    if (active_ && descriptor_.deactivate) descriptor_.deactivate(handle_);
    if (descriptor_.cleanup) descriptor_.cleanup(handle_);
  }

  void connect(int port, float* data) override { descriptor_.connect_port(handle_, port, data); }

  void connect_events(int port, bool output) override {
    EventPort& events = event_ports_.emplace_back();
    // An output is told how much room it has, and an input that it holds nothing.
    events.empty = output ? Atom{sizeof events.room, urid_of(kAtomChunk)}
                          : Atom{sizeof events.header - sizeof(Atom), urid_of(kAtomSequence)};
    descriptor_.connect_port(handle_, port, &events.header);
  }

  void activate() override {
    if (descriptor_.activate) descriptor_.activate(handle_);
    active_ = true;
  }

  void run(int frames) noexcept override {
    for (EventPort& events : event_ports_) events.header.atom = events.empty;
    descriptor_.run(handle_, frames);
  }

 private:
  const Descriptor& descriptor_;
  // The plugin may keep pointers to all of these.
  const int32_t least_frames_ = 1, most_frames_;
  const float rate_;
  Option options_[4] = {};
  std::array<Feature, kFeatures.size()> features_ = kFeatures;
  const Feature* feature_list_[kFeatures.size() + 1] = {};
  std::deque<EventPort> event_ports_;

  Handle handle_;
  bool active_ = false;
};

class Plugin final : public PluginFactory {
 public:
  Plugin(const Descriptor& descriptor, const char* bundle)
      : descriptor_(descriptor), bundle_(bundle) {}

  std::unique_ptr<Instance> instantiate(const Format& format) const override {
    return std::make_unique<Running>(descriptor_, bundle_.c_str(), format);
  }

 private:
  const Descriptor& descriptor_;
  const std::string bundle_;
};

}  // namespace

const char* offered_feature(int index) {
  return size_t(index) < kFeatures.size() ? kFeatures[index].uri : nullptr;
}

std::unique_ptr<PluginFactory> load(const char* path, const char* uri, const char* bundle) {
  const auto entry = reinterpret_cast<Entry>(os::load_function(path, kEntryName));
  for (uint32_t index = 0; const Descriptor* found = entry(index); ++index) {
    if (found->uri && !std::strcmp(found->uri, uri))
      return std::make_unique<Plugin>(*found, bundle);
  }
  throw Error(std::string(path) + " does not hold the plugin that its bundle describes");
}

}  // namespace anr::lv2
