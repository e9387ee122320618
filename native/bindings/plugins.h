// Third-party LADSPA and LV2 plugins. See plugins/load/plugin.hpp.
// A broken library can crash or hang any of these calls, so a child process tries it first.
#pragma once
#include "bindings/effects.h"

enum { SHIM_MAX_LATENCY = 4194304, SHIM_EVENT_PORT_BYTES = 1048576 };

typedef enum {
  SHIM_PORT_AUDIO_IN,
  SHIM_PORT_AUDIO_OUT,
  SHIM_PORT_CONTROL,
  SHIM_PORT_LATENCY,
  SHIM_PORT_METER,   // Any other control output.
  SHIM_PORT_SIGNAL,  // A control at the audio's rate. An input gets zeros.
  SHIM_PORT_EVENTS_IN,
  SHIM_PORT_EVENTS_OUT,
  SHIM_PORT_UNCONNECTED
} shim_port_role;

typedef struct {
  const char* label;
  const char* name;  // This and the maker may be NULL.
  const char* maker;
  int32_t ports;
  int32_t hard_real_time;
} shim_ladspa_plugin;

typedef struct {
  const char* name;
  shim_port_role role;
  float initial, minimum, maximum;  // NaN where the plugin states none.
  int32_t integer, toggled;
} shim_ladspa_port;

// Gives 1 and fills `plugin`, or 0 beyond the library's last plugin, or -1 on failure.
SHIM_API int32_t shim_ladspa_describe(const char* path, int32_t index, shim_ladspa_plugin* plugin);
// Fills an entry for each port of a plugin that has been described.
SHIM_API shim_status shim_ladspa_describe_ports(const char* path, int32_t index,
                                                int32_t sample_rate, shim_ladspa_port* ports);

typedef struct {
  const shim_port_role* roles;
  int32_t port_count;
  const shim_control* controls;
  int32_t control_count;
} shim_wiring;

SHIM_API shim_processor* shim_ladspa_create(const char* path, int32_t index,
                                            const shim_format* format, const shim_wiring* wiring);

// The URIs of the features that LV2 plugins are given, and NULL beyond the last.
SHIM_API const char* shim_lv2_feature(int32_t index);
// Gives SHIM_FAILED if the library does not load or does not hold the plugin.
SHIM_API shim_status shim_lv2_try_loading(const char* path, const char* uri);
SHIM_API shim_processor* shim_lv2_create(const char* path, const char* uri, const char* bundle,
                                         const shim_format* format, const shim_wiring* wiring);
