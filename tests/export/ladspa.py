"""A LADSPA host for doing all that the standard allows, and that real hosts only sometimes do."""

import cffi
import numpy as np

ffi = cffi.FFI()
ffi.cdef("""
    typedef struct Descriptor {
        unsigned long id; const char *label; int properties; const char *texts[3];
        unsigned long port_count; void *unused[4];
        void *(*instantiate)(const struct Descriptor *, unsigned long);
        void (*connect_port)(void *, unsigned long, float *);
        void (*activate)(void *);
        void (*run)(void *, unsigned long);
        void *optional[3];
        void (*cleanup)(void *);
    } Descriptor;
    const Descriptor *ladspa_descriptor(unsigned long);
""")


class Plugin:
    def __init__(self, path, channels=1, rate=48000, full=False):
        self._library = ffi.dlopen(str(path))
        self._channels = channels
        self.descriptor = self._library.ladspa_descriptor(2 * full + channels - 1)
        self.handle = self.descriptor.instantiate(self.descriptor, rate)
        self.controls = np.array([100, 0, -1, 0, 1, 0], np.float32)
        if self.handle:
            for index in range(self.descriptor.port_count - 2 * channels):
                self.connect(2 * channels + index, self.controls[index:])
            self.activate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.descriptor.cleanup(self.handle)

    def connect(self, port, array):
        data = ffi.NULL if array is None else ffi.from_buffer("float[]", array)
        self.descriptor.connect_port(self.handle, port, data)

    def activate(self):
        self.descriptor.activate(self.handle)

    def run(self, inputs, outputs):
        for port, array in enumerate([*inputs, *outputs]):
            self.connect(port, array)
        self.descriptor.run(self.handle, len(outputs[0]))

    def process(self, audio):
        """Takes and gives (channels, frames)."""
        output = np.full_like(audio, np.nan)
        self.run(audio, output)
        return output
