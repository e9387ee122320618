// Loads LV2 plugins. What their ports are is read from their bundles by lilv, in Python.
#pragma once
#include "plugins/load/plugin.hpp"

namespace anr::lv2 {

// The features that a plugin is given, and null beyond the last.
const char* offered_feature(int index);
std::unique_ptr<PluginFactory> load(const char* path, const char* uri, const char* bundle);

}  // namespace anr::lv2
