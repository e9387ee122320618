"""The time of one hop of one stream."""

import time
from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from anr import native
from anr.backends.slots import Slots, SlotShape
from anr.bench.check import checked_snr
from anr.bench.results import HOP_NS, Latency
from anr.bench.signals import looped_speech
from anr.host.denoiser import Denoiser
from anr.host.stream import Stream
from anr.model.constants import HOP, SAMPLE_RATE
from anr.native import Floats, ffi, lib
from anr.processing.options import StreamOptions
from anr.processing.processor import DenoiserProcessor, Format

BACK_TO_BACK, PACED, FROM_PYTHON = "back to back", "paced", "from Python"

_WARM_UP_HOPS = 50
_HOPS_A_CALL = 100
"""Native timing returns this often, so that Ctrl-C gets through."""

Times = NDArray[np.int64]
Check = Callable[[Floats, Floats], float | None]


def measure_denoiser(denoiser: Denoiser, hops: int, paced_hops: int) -> Iterator[Latency]:
    with denoiser.stream(SAMPLE_RATE, block_size=HOP) as stream:
        yield from measure_stream(
            denoiser.backend, stream, hops, paced_hops, lambda *a: checked_snr(denoiser, *a)
        )


def measure_host(hops: int, paced_hops: int) -> Iterator[Latency]:
    """The same host around a back end that does nothing."""
    options = StreamOptions()
    processor = DenoiserProcessor(_EmptySlots(), Format.checked(SAMPLE_RATE, 1, HOP), options)
    with Stream(processor, options) as stream:
        yield from measure_stream("empty", stream, hops, paced_hops, lambda *_: None)


def measure_stream(
    name: str, stream: Stream, hops: int, paced_hops: int, check: Check
) -> Iterator[Latency]:
    """`check` gets each run's input and its aligned output."""
    runs: list[tuple[str, int, Callable[[Floats, Floats], Times]]] = [
        (BACK_TO_BACK, hops, lambda *audio: _time_natively(stream, 0, *audio)),
        (PACED, paced_hops, lambda *audio: _time_natively(stream, HOP_NS, *audio)),
        (FROM_PYTHON, hops, lambda *audio: _time_from_python(stream, *audio)),
    ]
    for run, count, time_hops in runs:
        if count:
            noisy = looped_speech((_WARM_UP_HOPS + count) * HOP).reshape(-1, HOP)
            clean = np.full_like(noisy, np.nan)
            stream.reset()
            times = time_hops(noisy, clean)[_WARM_UP_HOPS:]
            yield Latency.of(
                name, run, times, check(noisy.ravel(), clean.ravel()[stream.latency :])
            )


def _time_natively(stream: Stream, period_ns: int, noisy: Floats, clean: Floats) -> Times:
    times = np.zeros(len(noisy), np.int64)
    for start in range(0, len(noisy), _HOPS_A_CALL):
        status = lib.shim_time_blocks(
            stream._handle,
            native.floats(noisy[start:]),
            native.floats(clean[start:]),
            HOP,
            min(_HOPS_A_CALL, len(noisy) - start),
            period_ns,
            ffi.from_buffer("int64_t[]", times[start:]),
        )
        if status != lib.SHIM_OK:
            raise stream._processor.failure()
    return times


def _time_from_python(stream: Stream, noisy: Floats, clean: Floats) -> Times:
    times = np.zeros(len(noisy), np.int64)
    for index, hop in enumerate(noisy):
        start = time.perf_counter_ns()
        output = stream.process(hop)
        times[index] = time.perf_counter_ns() - start
        clean[index] = output
    return times


class _EmptySlots(Slots):
    def __init__(self) -> None:
        super().__init__(SlotShape(1), delay=0)
        self._attach(lib.shim_empty_slots_create(self.buffers.view))

    def prepare_swap(self, backend: object) -> NoReturn:
        raise TypeError("empty slots have no weights")
