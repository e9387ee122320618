"""Offers a streaming denoiser in onnxruntime as slots."""

from concurrent import futures
from functools import partial
from typing import NoReturn

import numpy as np

from anr import native
from anr.backends.base import ASSURED_LANES, Backend, BackendOptions
from anr.backends.onnxruntime.channel import Channel
from anr.backends.onnxruntime.session import Session
from anr.backends.python_slots import PythonSlots
from anr.backends.slots import SlotBuffers, Slots, SlotShape
from anr.model.constants import MIN_LSNR
from anr.model.streaming import StreamingModel
from anr.native import lib
from anr.system.machine import cpu_name

_CLIP_DEPTH = 64


class OnnxRuntimeBackend(Backend):
    name = "cpu"

    def __init__(self, model: StreamingModel, options: BackendOptions) -> None:
        self.framing = framing = model.framing
        super().__init__(framing.delay, framing.sample_rate, framing.hop)
        self.session = Session(model.graph)
        self._threads = options.threads

    @property
    def device(self) -> str:
        return f"{cpu_name()} (onnxruntime {self.session.version})"

    def open_slots(self, shape: SlotShape) -> Slots:
        with self._in_use():
            return _OnnxRuntimeSlots(self, shape)

    def clip_shape(self, lanes: int) -> SlotShape:
        capacity = min(lanes, ASSURED_LANES)
        depth = max(2, _CLIP_DEPTH * min(self._threads, capacity) // capacity)
        return SlotShape(capacity, depth, threads=self._threads)


class _OnnxRuntimeSlots(PythonSlots):
    has_post_filter = False

    def __init__(self, backend: OnnxRuntimeBackend, shape: SlotShape) -> None:
        super().__init__(shape, backend.delay, backend.sample_rate, backend.hop)
        threads = min(shape.threads, shape.capacity)
        workers = self._cleanup.enter_context(futures.ThreadPoolExecutor(threads, "anr-onnx"))
        self._serve_with(_Runner(backend, self.buffers, workers, threads).run)

    def prepare_swap(self, backend: Backend) -> NoReturn:
        raise TypeError("a streaming model's weights cannot be swapped")


class _Runner:
    """Threads run different slots side by side, since onnxruntime releases the GIL."""

    def __init__(
        self,
        backend: OnnxRuntimeBackend,
        buffers: SlotBuffers,
        workers: futures.Executor,
        threads: int,
    ) -> None:
        framing = backend.framing
        self._new_channel = partial(Channel, backend.session, framing, framing.windows())
        self._hop, self._buffers = framing.hop, buffers
        self._workers, self._threads = workers, threads
        self._channels: dict[int, Channel] = {}

    def run(self, bank: int) -> None:
        buffers = self._buffers
        jobs = buffers.jobs[bank].tolist()
        busy = [(slot, job) for slot, job in enumerate(jobs) if job[0]]
        if len(busy) < len(jobs):
            buffers.output[bank] = 0
            buffers.reports[bank] = np.array((False, MIN_LSNR), buffers.reports.dtype)
        if (threads := min(self._threads, len(busy))) <= 1:
            self._run_jobs(bank, busy)
            return
        shares = [
            self._workers.submit(self._run_jobs, bank, busy[n::threads]) for n in range(threads)
        ]
        try:
            for share in shares:
                share.result()
        finally:
            futures.wait(shares)  # After a failure or Ctrl-C too, the bank goes back unused.

    def _run_jobs(
        self, bank: int, jobs: list[tuple[int, tuple[int, int, int, float, float]]]
    ) -> None:
        buffers, hop = self._buffers, self._hop
        for slot, (hops, fresh, _safeguards, dry, _post_filter) in jobs:
            noisy, clean = buffers.input[bank, slot], buffers.output[bank, slot]
            if len(noisy) == hop and lib.shim_find_bad_sample(native.floats(noisy), hop) >= 0:
                clean[:] = 0
                buffers.reports[bank, slot, 0] = (True, MIN_LSNR)
                continue
            if fresh or slot not in self._channels:
                self._channels[slot] = self._new_channel()
            channel = self._channels[slot]
            for index in range(hops):
                part = slice(index * hop, (index + 1) * hop)
                lsnr = channel.step(noisy[part], dry, clean[part])
                buffers.reports[bank, slot, index] = (False, lsnr)
