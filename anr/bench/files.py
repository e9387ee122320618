"""The speed of denoising whole clips that are in memory."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from anr.bench.check import checked_snr
from anr.bench.results import Files
from anr.bench.signals import looped_speech
from anr.host.denoiser import Denoiser
from anr.model.constants import SAMPLE_RATE
from anr.native import Floats

_RUNS = 3
_Result = TypeVar("_Result")


def measure_recording(denoiser: Denoiser, seconds: float) -> Files:
    return _measure(denoiser, [looped_speech(round(seconds * SAMPLE_RATE))])


def measure_clips(denoiser: Denoiser, count: int) -> Files:
    """Measure a batch of clips that last from 2 to 30 s each."""
    lengths = np.random.default_rng(0).integers(2 * SAMPLE_RATE, 30 * SAMPLE_RATE, count).tolist()
    return _measure(denoiser, [looped_speech(frames, start=frames) for frames in lengths])


def median_run(work: Callable[[], _Result]) -> tuple[_Result, float]:
    """Run `work` once to warm up and then a few times. Returns its result and median seconds."""
    result = work()
    times = []
    for _ in range(_RUNS):
        del result  # Freeing the last result must not be timed.
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)


def _measure(denoiser: Denoiser, clips: list[Floats]) -> Files:
    cleaned, wall = median_run(lambda: denoiser.denoise_many(clips, SAMPLE_RATE))
    # The shortest clip starts last, in a slot that other clips have used.
    shortest = min(range(len(clips)), key=lambda index: len(clips[index]))
    snr_db = checked_snr(denoiser, clips[shortest], cleaned[shortest])
    audio = sum(map(len, clips)) / SAMPLE_RATE
    return Files(denoiser.backend, len(clips), audio, wall, audio / wall, snr_db)
