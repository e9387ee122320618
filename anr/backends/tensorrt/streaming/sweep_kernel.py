"""Launches kernels/streaming/sweep.cu."""

from collections.abc import Sequence

import numpy as np

from anr.backends.slots import round_up
from anr.backends.tensorrt.engine import Addresses, Enqueue
from anr.backends.tensorrt.streaming.grus import Sweep
from anr.gpu import compiler, declarations
from anr.gpu.arena import Arena
from anr.native import Floats

SOURCE = "streaming/sweep.cu"
_MOST_SWEEPS = declarations.constant(SOURCE, "kMostSweeps")


class SweepKernel:
    """The kernel for one width, and the weights of the model's sweeps that have that width."""

    def __init__(self, arena: Arena, sweeps: Sequence[Sweep]) -> None:
        width = self._width = sweeps[0].width
        self._parts = 1 if width <= 8 else 2 if width <= 16 else 4
        self._vectors = -(-width // (4 * self._parts))
        self._threads = round_up(width * self._parts, 32)
        defines = {"WIDTH": width, "PARTS": self._parts, "VECTORS": self._vectors}
        module = arena.load(compiler.cubin(SOURCE, arena.device.capability, defines))
        self._kernel = module.kernel("sweep")
        self._constants = {sweep: self._upload(arena, sweep) for sweep in sweeps}

    def bind(self, sweeps: Sequence[Sweep], addresses: Addresses) -> list[Enqueue]:
        """The launches that run those of `sweeps` that are this kernel's, side by side."""
        own = [sweep for sweep in sweeps if sweep in self._constants]
        groups = (own[start : start + _MOST_SWEEPS] for start in range(0, len(own), _MOST_SWEEPS))
        return [self._launch(group, addresses) for group in groups]

    def _launch(self, sweeps: Sequence[Sweep], addresses: Addresses) -> Enqueue:
        each = b"".join(self._packed(sweep, addresses) for sweep in sweeps)
        argument = declarations.pack(SOURCE, "Sweeps", each=each)
        grid = (max(len(sweep.weights) * sweep.rows for sweep in sweeps), len(sweeps))
        return lambda stream: stream.launch(self._kernel, grid, self._threads, argument)

    def _packed(self, sweep: Sweep, addresses: Addresses) -> bytes:
        names = {
            "gates": sweep.gates,
            "first": sweep.first,
            "states": sweep.states,
            "last": sweep.last,
        }
        return declarations.pack(
            SOURCE,
            "Sweep",
            **{member: addresses(name) for member, name in names.items() if isinstance(name, str)},
            **self._constants[sweep],
            steps=sweep.steps,
            rows=sweep.rows,
            directions=len(sweep.weights),
            first_reversed=sweep.first_reversed,
        )

    def _upload(self, arena: Arena, sweep: Sweep) -> dict[str, int]:
        arrays = {"weights": self._by_thread(sweep.weights), "bias": sweep.bias}
        if not isinstance(sweep.first, str):
            arrays["first"] = sweep.first
        return {member: arena.upload(array) for member, array in arrays.items()}

    def _by_thread(self, weights: Floats) -> Floats:
        """As `(directions, gates, vectors, units, parts, 4)`, with zeros for what is left over."""
        width, parts, vectors = self._width, self._parts, self._vectors
        padded = np.zeros((len(weights), 3, self._threads // parts, vectors * parts * 4), "f4")
        padded[:, :, :width, :width] = weights.reshape(-1, 3, width, width)
        return padded.reshape(*padded.shape[:3], vectors, parts, 4).swapaxes(2, 3)
