"""A streaming ONNX model that is ready for a back end. `streaming_onnx` reads one from a file."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anr.model.framing import Framing


@dataclass(frozen=True)
class Pair:
    """An input and its output. They hold either the audio, or a state for the next frame."""

    input: str
    output: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    output_dtype: np.dtype[Any]
    output_size: int
    """The number of values that the output must have."""
    first_values: tuple[float, ...] = ()
    """A state starts with these, and then zeros."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def initial(self) -> NDArray[Any]:
        values = np.zeros(self.size, self.dtype)
        values[: len(self.first_values)] = self.first_values
        return values.reshape(self.shape)

    def misfit(self, output_shape: tuple[int, ...]) -> str | None:
        """What is wrong with an output of that shape, if anything."""
        if min(output_shape, default=1) >= 0 and math.prod(output_shape) == self.output_size:
            return None
        return (
            f"{self.output} has the shape {list(output_shape)}, where the {self.output_size} "
            f"values of {self.input} are due"
        )


@dataclass(frozen=True)
class Graph:
    """A model whose inputs have fixed shapes, and whose only outputs are those of its pairs."""

    data: bytes
    audio: Pair
    states: tuple[Pair, ...]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True, eq=False)
class StreamingModel:
    """A denoiser whose graph takes one frame of the spectrum and gives one."""

    name: str
    graph: Graph
    framing: Framing

    @cached_property
    def digest(self) -> str:
        """Identifies the weights and the framing in cache keys."""
        return hashlib.sha256(f"{self.graph.digest} {self.framing}".encode()).hexdigest()
