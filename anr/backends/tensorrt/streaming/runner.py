"""Runs a streaming ONNX model for a caller in Python, with one CUDA graph for each frame."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anr.backends.tensorrt.engine import WarmUp
from anr.backends.tensorrt.streaming.network import Lane, Network
from anr.gpu.arena import Arena
from anr.gpu.device import open_device
from anr.model.streaming import Graph
from anr.system.memory import pages


class TensorRTRunner:
    """It serves one stream, whose states stay on the GPU."""

    def __init__(self, graph: Graph, gpu: int) -> None:
        self._device = open_device(gpu)
        with self._device.current(), ExitStack() as undo:
            self._arena = arena = undo.enter_context(Arena(self._device))
            self._network = network = Network(arena, graph)
            self._lane = lane = Lane(arena, network, WarmUp(arena))
            self._stream = stream = arena.stream(urgent=True)
            audio = graph.audio
            self._input, host_input = _pinned(arena, audio.size, audio.dtype)
            self._output, host_output = _pinned(arena, audio.output_size, audio.output_dtype)

            def run_frame() -> None:
                stream.copy(lane.frame_in, host_input, self._input.nbytes)
                lane.enqueue(stream)
                stream.copy(lane.states_in, lane.states_out, network.state_bytes)
                stream.copy(host_output, lane.frame_out, self._output.nbytes)

            self._graph = arena.capture(stream, run_frame)
            undo.pop_all()

    def reset(self) -> None:
        network = self._network
        with self._device.current():
            self._stream.copy(self._lane.states_in, network.initial_states, network.state_bytes)

    def run(self, frame: NDArray[Any]) -> NDArray[Any]:
        """The result is valid until the next call."""
        self._input[:] = frame.ravel()
        with self._device.current():
            self._stream.replay(self._graph)
            self._stream.synchronize()
        return self._output

    def close(self) -> None:
        self._arena.close()


def _pinned(arena: Arena, size: int, dtype: np.dtype[Any]) -> tuple[NDArray[Any], int]:
    """An array, and the address at which the GPU sees it."""
    memory = pages(size * dtype.itemsize)
    return memory.view(dtype)[:size], arena.pin(memory)
