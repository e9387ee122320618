// Loads LADSPA plugins.
#pragma once
#include "plugins/abi/ladspa.hpp"
#include "plugins/load/plugin.hpp"

namespace anr::ladspa {

// Null beyond the library's last plugin.
const Descriptor* find(const char* path, int index);
shim_ladspa_port describe_port(const Descriptor& descriptor, int port, int sample_rate);
std::unique_ptr<PluginFactory> load(const char* path, int index, int ports);

}  // namespace anr::ladspa
