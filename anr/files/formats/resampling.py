"""Converts the sample rate on the way into a sink, with FFmpeg's resampler."""

import av
import numpy as np

from anr.files.formats.base import Description, Sink
from anr.files.formats.rates import converted_length
from anr.native import Floats

_QUALITY = {"filter_size": "128", "cutoff": "0.96", "kaiser_beta": "12"}
_PIECE = 1 << 15


class ResamplingSink(Sink):
    """The result is aligned with what it is given, and lasts as long."""

    def __init__(self, sink: Sink, rate: int, output: Description) -> None:
        self._sink, self._rate, self._new_rate = sink, rate, output.sample_rate
        # One for each channel, as FFmpeg's takes no more than 64.
        self._resamplers = [
            av.AudioResampler("flt", "mono", self._new_rate, options=_QUALITY)
            for _ in range(output.channels)
        ]
        self._taken = self._given = 0

    def spooled_bytes(self) -> int:
        return self._sink.spooled_bytes()

    def write(self, block: Floats) -> None:
        self._taken += len(block)
        for start in range(0, len(block), _PIECE):
            self._convert(block[start : start + _PIECE])

    def finish(self) -> None:
        silence = np.zeros((1024, len(self._resamplers)), np.float32)
        while self._owed():
            self._convert(silence)
        self._sink.finish()
        self.clipped = self._sink.clipped

    def _owed(self) -> int:
        return converted_length(self._taken, self._rate, self._new_rate) - self._given

    def _convert(self, block: Floats) -> None:
        channels = []
        for resampler, samples in zip(self._resamplers, block.T, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
            frame.sample_rate = self._rate
            pieces = [each.to_ndarray()[0] for each in resampler.resample(frame)]
            channels.append(np.concatenate([np.empty(0), *pieces], dtype=np.float32))
        converted = np.column_stack(channels)[: self._owed()]
        self._given += len(converted)
        self._sink.write(converted)
