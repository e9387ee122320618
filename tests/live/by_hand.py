"""Calls the audio callback as PortAudio would, with no device."""

from contextlib import ExitStack

import numpy as np

from anr import native
from anr.live import stats
from anr.live.pipeline import Callbacks, Pipeline
from anr.live.settings import LiveOptions
from anr.native import ffi, lib
from anr.processing.options import StreamOptions
from anr.processing.processor import Format


class ByHand(ExitStack):
    def __init__(
        self, source, rate=48000, block=480, channels=1, duplex=True, stream=None, **options
    ):
        super().__init__()
        self.format = Format(rate, channels, block, block)
        options = LiveOptions(**{"worker": False} | options)
        self.pipeline = self.enter_context(
            Pipeline(source, self.format, StreamOptions(**stream or {}), options, duplex)
        )
        self.callbacks = Callbacks(self.pipeline, self.format)
        self.callback(self.callbacks.free)
        self.callbacks.attach()

    @property
    def stats(self):
        return stats.measure(self.pipeline, "running", ("", ""), self.callbacks.latency, 0)

    def call(self, block, output, age=0.0, flags=0, through=lib.shim_live_callback, lead=0.0):
        """Either buffer may be None, as for a stream with one side."""
        buffers = [ffi.NULL if side is None else native.floats(side) for side in (block, output)]
        times = ffi.new("shim_device_times *", (1000 - age, 1000, 1000 + lead))
        assert through(*buffers, self.format.block, times, flags, self.callbacks.handle) == 0

    def run(self, audio, after_block=lambda: None):
        output = np.full_like(audio, np.nan)
        size = self.format.block
        for start in range(0, len(audio), size):
            self.call(audio[start : start + size], output[start : start + size])
            after_block()
        return output
