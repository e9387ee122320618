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
from anr.plugins.kind import Kind, Setting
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
        # They are attributes of Plugin, so setting them is all it takes for the host to adapt.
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

    def open(self, setting: Setting, values: Mapping[str, float]) -> Processor:
        graph = self._model.graph(int(values["block_size"]))
        return open_plugin(self, lambda: _Plugin(graph, setting), setting.format, values)

    def _fixed(self, name: str, default: int, least: int, most: int, summary: str) -> Parameter:
        """The model's metadata may hold a better default."""
        made = Parameter(name, default, least, most, summary, integer=True, fixed=True)
        return replace(
            made, default=parameter.checked(made, self._model.metadata.get(name, default))
        )


def find(target: str, folder: Path) -> Onnx:
    path = folder / os.path.expanduser(target)
    if not os.path.exists(path):  # The chain may have been written on Windows.
        path = folder / os.path.expanduser(target.replace("\\", "/"))
    return Onnx(Path(os.path.abspath(path)))


class _Runner(Protocol):
    """Holds the states, which start as zeros."""

    def reset(self) -> None: ...
    def run(self, frame: NDArray[Any]) -> NDArray[Any]: ...
    def close(self) -> None: ...


class _Plugin(Plugin):
    channels = 1

    def __init__(self, graph: Graph, setting: Setting) -> None:
        self._audio = graph.audio
        self._runner = _open_runner(graph, setting)

    def start(self, sample_rate: int, channels: int) -> None:
        self._runner.reset()

    def process(self, block: Floats) -> Floats:
        frame = samples.from_float(block, self._audio.dtype).reshape(self._audio.shape)
        return samples.to_float(self._runner.run(frame).reshape(block.shape))

    def close(self) -> None:
        self._runner.close()


def _open_runner(graph: Graph, setting: Setting) -> _Runner:
    """The back end `tensorrt` insists on TensorRT, and those of the CPU never try it."""
    if setting.backend not in ("cpu", "reference"):
        from anr.backends.tensorrt.onnx_runner import TensorRTRunner
        from anr.backends.tensorrt.package import EngineError

        try:
            return TensorRTRunner(graph, setting.gpu)
        except BackendError as error:
            if setting.backend == "tensorrt":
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
        options.intra_op_num_threads = 1  # A frame is too little work to share.
        options.log_severity_level = 4  # Its errors are raised as well.
        self._session = onnxruntime.InferenceSession(graph.data, options, ["CPUExecutionProvider"])
        self._graph = graph
        self.reset()
        self.run(np.zeros(graph.audio.shape, graph.audio.dtype))  # Mistakes show before any audio.

    def reset(self) -> None:
        self._states = {link.input: np.zeros(link.shape, link.dtype) for link in self._graph.states}

    def run(self, frame: NDArray[Any]) -> NDArray[Any]:
        links = (self._graph.audio, *self._graph.states)
        feed = {self._graph.audio.input: frame, **self._states}
        results = self._session.run([link.output for link in links], feed)
        for link, result in zip(links, results, strict=True):
            if result.size != link.size:
                raise PluginError(
                    f"{link.output} has the shape {list(result.shape)}, where the {link.size} "
                    f"values of {link.input} are due"
                )
        self._states = {
            link.input: result.reshape(link.shape)
            for link, result in zip(links[1:], results[1:], strict=True)
        }
        return np.asarray(results[0])

    def close(self) -> None:
        del self._session
