"""The `tensorrt` back end for a streaming denoiser."""

import numpy as np

from anr.backends.base import ASSURED_LANES
from anr.backends.graph_backend import GraphBackend
from anr.backends.slots import Slots, SlotShape
from anr.backends.tensorrt.streaming.network import Network
from anr.backends.tensorrt.streaming.slots import StreamingSlots, frame_kernels
from anr.errors import BackendError, OutOfMemoryError
from anr.gpu.arena import Arena
from anr.model.streaming import StreamingModel

MAX_FFT = 2048
MAX_STREAMS = 512
"""Each stream adds all of the network's kernels to the graph, so the graph grows with them."""

_CLIP_FRAMES = 16
"""A submission for clips holds about this many frames in all."""


class StreamingBackend(GraphBackend):
    name = "tensorrt"

    @property
    def device(self) -> str:
        return f"{self.gpu.name} ({self.network.package})"

    def clip_shape(self, lanes: int) -> SlotShape:
        capacity = min(lanes, ASSURED_LANES)
        return SlotShape(capacity, max(1, _CLIP_FRAMES // capacity))

    def _load(self, model: StreamingModel, precision: str) -> Network:
        self._framing, audio = model.framing, model.graph.audio
        n_fft = model.framing.n_fft
        if n_fft > MAX_FFT or pow(2 * 3 * 5, n_fft.bit_length(), n_fft):
            raise BackendError(
                f"on the GPU, n_fft must be at most {MAX_FFT} and have no factors but 2, 3 and 5, "
                f"and that of {model.name} is {n_fft}; use the cpu back end"
            )
        if not audio.dtype == audio.output_dtype == np.float32:
            raise BackendError(
                f"on the GPU, the spectrum must be float32, and that of {model.name} is not; use "
                "the cpu back end"
            )
        frame_kernels(model.framing, self.gpu.capability)  # While `auto` can still take the CPU.
        with self.gpu.current():
            return Network(self._cleanup.enter_context(Arena(self.gpu)), model.graph)

    def _open_slots(self, shape: SlotShape) -> Slots:
        if shape.capacity > MAX_STREAMS:
            raise OutOfMemoryError(
                f"a streaming ONNX model has room for {MAX_STREAMS} streams on a GPU, not "
                f"{shape.capacity:,}; ask for fewer"
            )
        return StreamingSlots(self, shape, self._framing)
