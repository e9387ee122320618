"""The Python plugin `onnx:PATH`, which runs a user's streaming waveform model."""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from anr.backends.onnxruntime.session import Session
from anr.errors import BackendError, ModelError, PluginError
from anr.model.constants import HOP, SAMPLE_RATE
from anr.model.streaming import Graph
from anr.model.streaming_onnx import OnnxFile
from anr.native import Floats, lib
from anr.plugins import parameter
from anr.plugins.kind import Kind, StageContext
from anr.plugins.parameter import Parameter
from anr.plugins.python import Plugin, open_plugin
from anr.processing import samples
from anr.processing.options import MAX_BLOCK_SIZE, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from anr.processing.processor import Processor

log = logging.getLogger(__name__)

_SAMPLE_TYPES = ("float32", "float16", "float64", "int16", "int32")


class Onnx(Kind):
    standard = "onnx"
    summary = "A streaming waveform model"

    def __init__(self, path: Path) -> None:
        self.name = f"onnx:{path}"
        try:
            self._model = model = OnnxFile(path)
        except ModelError as error:
            raise PluginError(str(error)) from None
        for dtype, dims in model.audio:
            if dtype.name not in _SAMPLE_TYPES or sum(n > 1 for n in dims) > 1:
                raise PluginError(
                    f"{model.described()[0]} is taken for the audio, which must be one frame of "
                    f"mono samples in {', '.join(_SAMPLE_TYPES)}; put the audio first in the "
                    "model, or give a denoiser that takes a spectrum to --model"
                )
        (_, taken), (_, given) = model.audio
        window, returned = _frame_length(taken), _frame_length(given) if given else None
        # A model that returns fewer samples than it takes reads a sliding window.
        self._hop = hop = min(window, returned or window) if window else None
        overlap = window - hop if window and hop else 0
        frames = (hop, hop) if hop else (1, MAX_BLOCK_SIZE)
        # These are also attributes of Plugin, so the host resamples and re-blocks to match them.
        self.parameters = [
            self._fixed("sample_rate", SAMPLE_RATE, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE, "Its rate"),
            self._fixed("block_size", hop or HOP, *frames, "The samples in its frame"),
            self._fixed(
                "latency", overlap, 0, lib.SHIM_MAX_LATENCY, "Its own delay, in its samples"
            ),
        ]

    def details(self) -> dict[str, object]:
        audio, *states = self._model.described()
        return {"audio": audio, "states": "; ".join(states)}

    def fingerprint(self) -> str:
        return self._graph(self._hop or HOP).digest

    def open(self, context: StageContext, values: Mapping[str, float]) -> Processor:
        graph = self._graph(int(values["block_size"]))
        return open_plugin(self, lambda: _Plugin(graph, context), context.format, values)

    def _graph(self, block_size: int) -> Graph:
        graph = self._model.graph(None if self._hop else block_size)
        return replace(graph, audio=replace(graph.audio, output_size=block_size))

    def _fixed(self, name: str, default: int, least: int, most: int, summary: str) -> Parameter:
        """A parameter whose default comes from the model's metadata, if that has one."""
        made = Parameter(name, default, least, most, summary, integer=True, fixed=True)
        return replace(
            made, default=parameter.checked(made, self._model.metadata.get(name, default))
        )


def find(target: str, folder: Path) -> Onnx:
    path = folder / os.path.expanduser(target)
    if not os.path.exists(path):  # The chain may have been written on Windows.
        path = folder / os.path.expanduser(target.replace("\\", "/"))
    return Onnx(Path(os.path.abspath(path)))


def _frame_length(dims: list[int]) -> int | None:
    """The samples in a frame, or None if the model leaves that open."""
    return None if 0 in dims and max(dims) <= 1 else math.prod(n or 1 for n in dims)


class _Session(Protocol):
    """Runs the model one frame at a time. It keeps the states, which start as zeros."""

    def reset(self) -> None: ...
    def run(self, frame: NDArray[Any]) -> NDArray[Any]: ...
    def close(self) -> None: ...


class _Plugin(Plugin):
    channels = 1

    def __init__(self, graph: Graph, context: StageContext) -> None:
        self._audio = graph.audio
        self._session = _open_session(graph, context)

    def start(self, sample_rate: int, channels: int) -> None:
        self._session.reset()
        self._window = np.zeros(self._audio.size, np.float32)

    def process(self, block: Floats) -> Floats:
        self._window = np.concatenate([self._window[len(block) :], block.ravel()])
        frame = samples.from_float(self._window, self._audio.dtype).reshape(self._audio.shape)
        return samples.to_float(self._session.run(frame).reshape(block.shape))

    def close(self) -> None:
        self._session.close()


def _open_session(graph: Graph, context: StageContext) -> _Session:
    """`tensorrt` requires TensorRT, the CPU back ends never try it, and the rest prefer it."""
    if context.backend not in ("cpu", "reference"):
        from anr.backends.tensorrt.package import EngineError
        from anr.backends.tensorrt.streaming.runner import TensorRTRunner

        try:
            return TensorRTRunner(graph, context.gpu)
        except BackendError as error:
            if context.backend == "tensorrt":
                raise
            level = logging.WARNING if isinstance(error, EngineError) else logging.INFO
            log.log(level, "running the ONNX model on the CPU, as %s", error)
    return _OnCpu(graph)


class _OnCpu:
    def __init__(self, graph: Graph) -> None:
        self._session = Session(graph)
        self.reset()

    def reset(self) -> None:
        self._states = self._session.initial_states()

    def run(self, frame: NDArray[Any]) -> NDArray[Any]:
        return self._session.run(frame, self._states)

    def close(self) -> None:
        del self._session
