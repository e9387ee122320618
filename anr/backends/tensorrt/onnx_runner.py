"""Runs a user's streaming ONNX model: one engine, and a CUDA graph for each parity of its state."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anr.backends.tensorrt import build_process, package, store
from anr.backends.tensorrt.child import BuildRequest
from anr.backends.tensorrt.engine import TYPES, Engine, WarmUp
from anr.backends.tensorrt.layers import NetworkBuilder
from anr.backends.tensorrt.package import EngineError, Package
from anr.backends.tensorrt.recipe import Recipe, describe_machine
from anr.backends.tensorrt.sections import BatchShape, Section
from anr.gpu.arena import Arena
from anr.gpu.device import open_device
from anr.model.streaming import Graph
from anr.system.memory import pages


@dataclass(frozen=True)
class OnnxRecipe(Recipe):
    model: Graph  # type: ignore[assignment]
    batch: BatchShape = BatchShape(1)  # noqa: RUF009 (it is frozen)
    precision: str = "fp32"
    """The model's own types decide the precision. This value only turns the FP16 fallback off."""

    @property
    def sections(self) -> list[Section]:
        return [Section("ONNX model", ())]

    def kernels_entry(self, section: Section) -> Path:
        return self._entry("tensorrt-kernels", section, self.model.digest)

    def trial_amplitude(self, name: str) -> float:
        """States start as zeros, since noise could give one a value that it can never have."""
        return 0.5 if name == self.model.audio.input else 0

    def define(self, found: Package, network: NetworkBuilder, section: Section) -> object:
        parser = found.trt.OnnxParser(network.definition, found.logger)
        if not parser.parse(self.model.data):
            reasons = (parser.get_error(index).desc() for index in range(parser.num_errors))
            raise EngineError(f"{found} cannot parse the model: {'; '.join(reasons)}")
        outputs = map(network.definition.get_output, range(network.definition.num_outputs))
        shapes = {tensor.name: tuple(tensor.shape) for tensor in outputs}
        for link in (self.model.audio, *self.model.states):
            if misfit := link.misfit(shapes.get(link.output, (-1,))):
                raise EngineError(misfit)
        return parser


class TensorRTRunner:
    """State stays on the GPU, in two sets of buffers that swap roles with each frame."""

    def __init__(self, graph: Graph, gpu: int) -> None:
        self._device = open_device(gpu)
        found = package.find()
        for link in (graph.audio, *graph.states):
            if unknown := {link.dtype.name, link.output_dtype.name} - set(TYPES):
                raise EngineError(f"TensorRT takes no {unknown.pop()} for {link.input}")
        recipe = OnnxRecipe(graph, machine=describe_machine(found, self._device))
        with self._device.current(), ExitStack() as undo:
            self._arena = arena = undo.enter_context(Arena(self._device))
            engine = store.obtain(
                recipe,
                lambda _: build_process.build(BuildRequest(recipe, found.name, gpu)),
                lambda _, built: Engine(arena, found, recipe, recipe.sections[0], built[0]),
            )
            self._capture(engine, graph)
            undo.pop_all()
        self._parity = 0

    def _capture(self, engine: Engine, graph: Graph) -> None:
        arena, audio = self._arena, graph.audio
        self._stream = stream = arena.stream(urgent=True)
        self._input, host_input = _pinned(arena, audio.size, audio.dtype)
        self._output, host_output = _pinned(arena, audio.output_size, audio.output_dtype)
        frame_in, frame_out = (
            arena.allocate(self._input.nbytes),
            arena.allocate(self._output.nbytes),
        )
        sizes = [link.size * link.dtype.itemsize for link in graph.states]
        states = [[arena.allocate(size) for size in sizes] for _ in range(2)]
        self._first_states = list(zip(states[0], sizes, strict=True))
        warm_up = WarmUp(arena)

        def run_frame(enqueue: Any) -> None:
            stream.copy(frame_in, host_input, self._input.nbytes)
            enqueue(stream)
            stream.copy(host_output, frame_out, self._output.nbytes)

        self._graphs = []
        for old, new in (states, states[::-1]):
            addresses = {audio.input: frame_in, audio.output: frame_out}
            for link, source, result in zip(graph.states, old, new, strict=True):
                addresses |= {link.input: source, link.output: result}
            workspace = arena.allocate(engine.workspace_bytes)
            enqueue = engine.bind(arena, workspace, addresses.__getitem__, warm_up)
            self._graphs.append(arena.capture(stream, partial(run_frame, enqueue)))
        engine.keep_kernels()

    def reset(self) -> None:
        with self._device.current():
            for address, size in self._first_states:
                self._stream.fill(address, size)
        self._parity = 0

    def run(self, frame: NDArray[Any]) -> NDArray[Any]:
        """The result is valid until the next call."""
        self._input[:] = frame.ravel()
        with self._device.current():
            self._stream.replay(self._graphs[self._parity])
            self._stream.synchronize()
        self._parity ^= 1
        return self._output

    def close(self) -> None:
        self._arena.close()


def _pinned(arena: Arena, size: int, dtype: np.dtype[Any]) -> tuple[NDArray[Any], int]:
    """An array, and the address at which the GPU sees it."""
    memory = pages(size * dtype.itemsize)
    return memory.view(dtype)[:size], arena.pin(memory)
