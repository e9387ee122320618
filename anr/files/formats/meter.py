"""Measures loudness and true peak as ITU-R BS.1770 defines them, with FFmpeg's `ebur128` filter."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import av
import numpy as np

from anr.errors import UsageError
from anr.files.formats import av_files
from anr.files.formats.base import Description
from anr.native import Floats

_GATE_LUFS = -70
"""The standard leaves out all that is quieter."""
_MOST_CHANNELS, _LEAST_RATE = 63, 8000


class Measure(NamedTuple):
    lufs: float
    peak_db: float

    @property
    def is_silent(self) -> bool:
        return self.lufs <= _GATE_LUFS


def check(audio: Description) -> None:
    if audio.channels > _MOST_CHANNELS or audio.sample_rate < _LEAST_RATE:
        raise UsageError(
            f"--loudness takes up to {_MOST_CHANNELS} channels at {_LEAST_RATE:,} Hz or more, "
            f"not {audio.channels} at {audio.sample_rate:,} Hz"
        )


def measure(blocks: Iterable[Floats], audio: Description) -> Measure:
    layout, rate = av_files.layout_name(audio.channels, audio.layout), audio.sample_rate
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("abuffer", f"sample_rate={rate}:sample_fmt=flt:channel_layout={layout}"),
        graph.add("ebur128", "metadata=1:peak=true"),
        graph.add("abuffersink"),
    ).configure()
    latest = {"lavfi.r128.I": str(_GATE_LUFS)}

    def add(block: Floats) -> None:
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", layout)
        frame.sample_rate = rate
        graph.push(frame)
        with suppress(BlockingIOError):
            while True:
                measured: Any = graph.pull()
                latest.update(measured.metadata)

    for block in filter(len, blocks):
        add(block)
    lufs = float(latest["lavfi.r128.I"])
    # The filter reports every tenth of a second, and the last peak may come after that.
    add(np.zeros((rate // 5, audio.channels), np.float32))
    # It gives the peak to three decimals, so this errs on the high side.
    return Measure(lufs, 20 * math.log10(float(latest["lavfi.r128.true_peak"]) + 0.0005))
