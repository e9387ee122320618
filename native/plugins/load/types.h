// The plain data that loaded plugins share with Python.
#pragma once
#include <stdint.h>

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
