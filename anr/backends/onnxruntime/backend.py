"""Offers a streaming denoiser in onnxruntime as slots. native/dsp/frame_slots.hpp does the rest."""

from typing import NoReturn

import numpy as np

from anr import native
from anr.backends.base import ASSURED_LANES, Backend, BackendOptions
from anr.backends.onnxruntime.session import Session, States
from anr.backends.python_slots import PythonSlots
from anr.backends.slots import Slots, SlotShape, keep_alive
from anr.model.streaming import StreamingModel
from anr.native import ffi, lib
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
        framing, threads = backend.framing, min(shape.threads, shape.capacity)
        network = _Network(backend.session, threads)
        windows = framing.windows()
        self._cleanup.callback(keep_alive, windows)
        described = {
            "n_fft": framing.n_fft,
            "threads": threads,
            "analysis_window": ffi.from_buffer("double[]", windows[0]),
            "synthesis_window": ffi.from_buffer("double[]", windows[1]),
            "spectra": native.floats(network.spectra),
            "run": self._callback("shim_status(int32_t, int32_t, int32_t)", network.run),
        }
        view = self.buffers.view
        self._attach(lib.shim_frame_slots_create(view, ffi.new("shim_frame_network *", described)))

    def prepare_swap(self, backend: Backend) -> NoReturn:
        raise TypeError("a streaming model's weights cannot be swapped")


class _Network:
    """Threads run different slots side by side, since onnxruntime releases the GIL."""

    def __init__(self, session: Session, threads: int) -> None:
        self._session, self._audio = session, session.graph.audio
        self.spectra = np.zeros((threads, *self._audio.shape), np.float32)
        self._states: dict[int, States] = {}

    def run(self, thread: int, slot: int, fresh: int) -> None:
        if fresh:
            self._states[slot] = self._session.initial_states()
        spectrum = self.spectra[thread]
        frame = spectrum.astype(self._audio.dtype, copy=False)
        spectrum[...] = self._session.run(frame, self._states[slot]).reshape(spectrum.shape)
