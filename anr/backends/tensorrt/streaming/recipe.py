"""What the engines of a streaming ONNX model are built from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from anr.backends.tensorrt.layers import NetworkBuilder
from anr.backends.tensorrt.package import EngineError, Package
from anr.backends.tensorrt.recipe import Recipe
from anr.backends.tensorrt.sections import BatchShape, Section
from anr.model.streaming import Graph


@dataclass(frozen=True)
class OnnxRecipe(Recipe):
    model: Graph  # type: ignore[assignment]
    batch: BatchShape = BatchShape(1)  # noqa: RUF009 (it is frozen)
    precision: str = "fp32"
    """The model's own types decide the precision. This value only turns the FP16 fallback off."""
    pieces: tuple[bytes, ...] = ()
    """The ONNX model of each engine."""

    @property
    def sections(self) -> list[Section]:
        count = len(self.pieces)
        return [Section(f"ONNX model, part {n + 1} of {count}", ()) for n in range(count)]

    @property
    def trial_is_finite(self) -> bool:
        """A later piece is tried on zeros, which the piece before it might never give."""
        return len(self.pieces) == 1

    def piece(self, section: Section) -> bytes:
        return self.pieces[self.sections.index(section)]

    def engine_entry(self, section: Section) -> Path:
        return self._piece_entry("tensorrt-engine", section)

    def kernels_entry(self, section: Section) -> Path:
        return self._piece_entry("tensorrt-kernels", section)

    def trial_amplitude(self, name: str) -> float:
        """States start as zeros, since noise could give one a value that it can never have."""
        return 0.5 if name == self.model.audio.input else 0

    def define(self, found: Package, network: NetworkBuilder, section: Section) -> object:
        parser = found.trt.OnnxParser(network.definition, found.logger)
        if not parser.parse(self.piece(section)):
            reasons = (parser.get_error(index).desc() for index in range(parser.num_errors))
            raise EngineError(f"{found} cannot parse the model: {'; '.join(reasons)}")
        pairs = {pair.output: pair for pair in (self.model.audio, *self.model.states)}
        for tensor in map(network.definition.get_output, range(network.definition.num_outputs)):
            if tensor.name in pairs and (misfit := pairs[tensor.name].misfit(tuple(tensor.shape))):
                raise EngineError(misfit)
        return parser

    def _piece_entry(self, kind: str, section: Section) -> Path:
        return self._entry(kind, section, hashlib.sha256(self.piece(section)).hexdigest())
