"""Reads a user's streaming waveform model: a frame and states in, a frame and states out."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from anr.errors import PluginError

MAX_FILE_BYTES = 1 << 30
MAX_STATE_VALUES = 1 << 26

_SAMPLE_TYPES = ("float32", "float16", "float64", "int16", "int32")
_STATE_NAME = re.compile(r"state|cache|hidden|memory|^[hc]\d*($|_)", re.IGNORECASE)
_DIRECTIONS = {"in", "input", "out", "output", "new", "next", "prev", "past", "present"}


@dataclass(frozen=True)
class Pair:
    """An input and its output. They hold either the audio, or a state for the next frame."""

    input: str
    output: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    output_dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Graph:
    """A model whose inputs have fixed shapes, and whose only outputs are those of its pairs."""

    data: bytes
    audio: Pair
    states: tuple[Pair, ...]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


class StreamingModel:
    def __init__(self, path: Path) -> None:
        self._model = _load(path)
        graph = self._model.graph
        weights = {tensor.name for tensor in graph.initializer}
        inputs = _audio_first([value for value in graph.input if value.name not in weights])
        outputs = _audio_first(list(graph.output))
        if not inputs or not outputs:
            raise PluginError(f"{path} is no ONNX model with an input and an output")
        self._values = [(inputs[0], outputs[0]), *_paired(inputs[1:], outputs[1:])]
        self.metadata = {entry.key: entry.value for entry in self._model.metadata_props}
        for value in self._values[0]:
            if _dtype(value).name not in _SAMPLE_TYPES or sum(n > 1 for n in _dims(value)) > 1:
                raise PluginError(
                    f"{_described(value)} is taken for the audio, which must be one frame of mono "
                    f"samples in {', '.join(_SAMPLE_TYPES)}; put the audio first in the model"
                )
        dims = _dims(inputs[0])
        self.frame = None if 0 in dims and max(dims) <= 1 else math.prod(n or 1 for n in dims)
        """The samples in a frame, or None if the model takes any number."""
        if sum(self._pair(*pair, 1).size for pair in self._values[1:]) > MAX_STATE_VALUES:
            raise PluginError(f"its states hold more than {MAX_STATE_VALUES:,} values")

    def described(self) -> list[str]:
        return [f"{_described(source)} -> {_described(result)}" for source, result in self._values]

    def graph(self, frame: int) -> Graph:
        """Fix the frame's length. Any other open dimension, such as a batch, becomes 1."""
        audio, *states = (self._pair(*pair, frame) for pair in self._values)
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.input[:], model.graph.output[:]
        for pair, (_, result) in zip([audio, *states], self._values, strict=True):
            kind = onnx.helper.np_dtype_to_tensor_dtype(pair.dtype)
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(pair.input, kind, pair.shape)
            )
            model.graph.output.append(result)
        model.ir_version = max(model.ir_version, 4)  # Older versions list weights as inputs.
        return Graph(model.SerializeToString(), audio, tuple(states))

    def _pair(self, source: Any, result: Any, frame: int) -> Pair:
        dims = _dims(source)
        if source is self._values[0][0] and self.frame is None:
            dims[len(dims) - 1 - dims[::-1].index(0)] = frame
        shape = tuple(n or 1 for n in dims)
        return Pair(source.name, result.name, shape, _dtype(source), _dtype(result))


def _load(path: Path) -> onnx.ModelProto:
    try:
        if not path.is_file():
            raise PluginError(f"there is no file {path}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PluginError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB")
        return onnx.load(path, format="protobuf")
    except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
        raise PluginError(f"{path} cannot be read as an ONNX model: {error}") from None


def _audio_first(values: list[Any]) -> list[Any]:
    audio = next((value for value in values if not _STATE_NAME.search(value.name)), None)
    return sorted(values, key=lambda value: value is not audio)


def _paired(inputs: list[Any], outputs: list[Any]) -> list[tuple[Any, Any]]:
    """Pair inputs with outputs by name, as with `h_in` and `h_out`, or otherwise in order."""
    chosen: dict[str, Any] = {}
    for by_name in (True, False):
        for source in (value for value in inputs if value.name not in chosen):
            for result in outputs:
                if _fits(source, result) and (not by_name or _stem(source) == _stem(result)):
                    chosen[source.name] = result
                    outputs = [value for value in outputs if value is not result]
                    break
    if unpaired := [value for value in inputs if value.name not in chosen]:
        raise PluginError(
            f"the input {_described(unpaired[0])} has no output of its shape and type; each input "
            "but the audio must be a state that the model gives back"
        )
    return [(source, chosen[source.name]) for source in inputs]


def _fits(source: Any, result: Any) -> bool:
    ours, theirs = _dims(source), _dims(result)
    same_shape = len(ours) == len(theirs) and all(
        a == b or 0 in (a, b) for a, b in zip(ours, theirs, strict=True)
    )
    unknown = not result.type.tensor_type.HasField("shape")
    same_type = source.type.tensor_type.elem_type == result.type.tensor_type.elem_type
    return same_type and (same_shape or unknown)


def _stem(value: Any) -> list[str]:
    words = re.findall(r"[a-z]+|\d+", value.name.lower())
    return [word for word in words if word not in _DIRECTIONS]


def _dims(value: Any) -> list[int]:
    """The dimensions, with 0 for each one that the model leaves open."""
    return [max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim]


def _dtype(value: Any) -> np.dtype[Any]:
    try:
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
    except KeyError:
        dtype = np.dtype(object)
    if dtype.kind not in "fiub":
        raise PluginError(f"{value.name} is no tensor of a plain number type")
    return dtype


def _described(value: Any) -> str:
    return f"{value.name} {_dtype(value)}[{', '.join(str(n or '?') for n in _dims(value))}]"
