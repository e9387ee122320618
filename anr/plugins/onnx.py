"""The Python plugin `onnx:PATH`, which runs a user's streaming waveform model."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from anr.errors import BackendError, PluginError
from anr.extras import install_command
from anr.model.constants import HOP, SAMPLE_RATE
from anr.model.streaming_onnx import Graph, StreamingModel
from anr.native import Floats, lib
from anr.plugins import parameter
from anr.plugins.kind import Kind, StageContext
from anr.plugins.parameter import Parameter
from anr.plugins.python import Plugin, open_plugin
from anr.processing import samples
from anr.processing.options import MAX_BLOCK_SIZE, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from anr.processing.processor import Processor

log = logging.getLogger(__name__)


class Onnx(Kind):
    standard = "onnx"
    summary = "A streaming waveform model"

    def __init__(self, path: Path) -> None:
        self.name = f"onnx:{path}"
        self._model = model = StreamingModel(path)
        frames = (model.frame, model.frame) if model.frame else (1, MAX_BLOCK_SIZE)
        # These are also attributes of Plugin, so the host resamples and re-blocks to match them.
        self.parameters = [
            self._fixed("sample_rate", SAMPLE_RATE, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE, "Its rate"),
            self._fixed("block_size", model.frame or HOP, *frames, "The samples in its frame"),
            self._fixed("latency", 0, 0, lib.SHIM_MAX_LATENCY, "Its own delay, in its samples"),
        ]

    def details(self) -> dict[str, object]:
        audio, *states = self._model.described()
        return {"audio": audio, "states": "; ".join(states)}

    def fingerprint(self) -> str:
        return self._model.graph(HOP).digest

    def open(self, context: StageContext, values: Mapping[str, float]) -> Processor:
        graph = self._model.graph(int(values["block_size"]))
        return open_plugin(self, lambda: _Plugin(graph, context), context.format, values)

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

    def process(self, block: Floats) -> Floats:
        frame = samples.from_float(block, self._audio.dtype).reshape(self._audio.shape)
        return samples.to_float(self._session.run(frame).reshape(block.shape))

    def close(self) -> None:
        self._session.close()


def _open_session(graph: Graph, context: StageContext) -> _Session:
    """`tensorrt` requires TensorRT, the CPU back ends never try it, and the rest prefer it."""
    if context.backend not in ("cpu", "reference"):
        from anr.backends.tensorrt.onnx_runner import TensorRTRunner
        from anr.backends.tensorrt.package import EngineError

        try:
            return TensorRTRunner(graph, context.gpu)
        except BackendError as error:
            if context.backend == "tensorrt":
                raise
            level = logging.WARNING if isinstance(error, EngineError) else logging.INFO
            log.log(level, "running the ONNX model on the CPU, as %s", error)
    return _OnnxRuntime(graph)


class _OnnxRuntime:
    def __init__(self, graph: Graph) -> None:
        # onnxruntime reports to its makers unless this is set when it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
        except ImportError:
            raise PluginError(
                f"on the CPU it needs onnxruntime: {install_command('onnx')}"
            ) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # One frame is too little work for several threads.
        options.log_severity_level = 4  # It raises its errors, so it need not print them too.
        self._session = onnxruntime.InferenceSession(graph.data, options, ["CPUExecutionProvider"])
        self._graph = graph
        self.reset()
        self.run(np.zeros(graph.audio.shape, graph.audio.dtype))  # A bad model fails right here.

    def reset(self) -> None:
        self._states = {pair.input: np.zeros(pair.shape, pair.dtype) for pair in self._graph.states}

    def run(self, frame: NDArray[Any]) -> NDArray[Any]:
        pairs = (self._graph.audio, *self._graph.states)
        feed = {self._graph.audio.input: frame, **self._states}
        results = self._session.run([pair.output for pair in pairs], feed)
        for pair, result in zip(pairs, results, strict=True):
            if result.size != pair.size:
                raise PluginError(
                    f"{pair.output} has the shape {list(result.shape)}, where the {pair.size} "
                    f"values of {pair.input} are due"
                )
        self._states = {
            pair.input: result.reshape(pair.shape)
            for pair, result in zip(pairs[1:], results[1:], strict=True)
        }
        return np.asarray(results[0])

    def close(self) -> None:
        del self._session
