"""Launches the kernels that take GRUs through many hops. See kernels/network/recurrence.cu."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from anr.errors import BackendError
from anr.gpu import compiler, declarations
from anr.gpu.arena import Arena
from anr.gpu.dsp import Dsp
from anr.gpu.stream import Stream

SOURCE = "network/recurrence.cu"
WIDTHS = (256, 512)
"""The numbers of units that the kernels are made for."""
AT_ONCE = declarations.layout(SOURCE, "Recurrences")["at"].shape[0]
"""GRUs that one launch can run side by side."""

_THREADS = declarations.constant(SOURCE, "kThreads")
_WEIGHTS_PER_BLOCK = 32 * _THREADS
"""A block holds this many weights of each of a GRU's three gates."""
_CLUSTER_WIDTH, _CLUSTER_SLOTS = 256, 8
_UNWRITTEN = 0x40
"""Four of these bytes make 3.004, which no state can be."""


@dataclass(frozen=True)
class Recurrence:
    """The addresses of one GRU's arrays, for H units."""

    gates: int
    """[slots, depth, 3H]: the input's product and its bias, by network row."""
    matrix: int
    """[3H, H]: the recurrent weights."""
    bias: int
    """[3H]: the recurrent bias."""
    states: int
    """`state_bytes` of zeros at first. The kernels restart a slot's state when its step says so."""
    output: int
    """[slots, depth, H]. Rows beyond a job hold finite values of no meaning."""


def cubin(capability: int, hidden: int) -> bytes:
    return compiler.cubin(SOURCE, capability, {"ANR_HIDDEN": hidden})


def state_bytes(slots: int, hidden: int) -> int:
    return 4 * hidden * (1 + 2 * slots)


class Recurrences:
    """The kernels for GRUs of `hidden` units."""

    def __init__(self, arena: Arena, hidden: int) -> None:
        if hidden not in WIDTHS:
            raise BackendError(
                f"the GPU runs GRUs of {' or '.join(map(str, WIDTHS))} units, not {hidden}; "
                "use the cpu back end"
            )
        device = arena.device
        module = arena.load(cubin(device.capability, hidden))
        self._hidden = hidden
        self._team = hidden * hidden // _WEIGHTS_PER_BLOCK
        self._kernel = module.kernel("recur")
        self._room = device.multiprocessors * self._kernel.blocks_per_multiprocessor(_THREADS)
        self._in_cluster = None
        if hidden == _CLUSTER_WIDTH and device.has_clusters:
            kernel = module.kernel("recur_in_cluster")
            # A small card, or a slice of a large one, may have no room for a cluster.
            self._in_cluster = kernel if kernel.clusters_at_once(self._team, _THREADS) else None

    def launch(self, stream: Stream, dsp: Dsp, slots: int, grus: Sequence[Recurrence]) -> None:
        """Run the analysed jobs of the first slots through GRUs that do not feed each other."""
        at_once = AT_ONCE if self._room >= AT_ONCE * self._team else 1
        for first in range(0, len(grus), at_once):
            self._launch(stream, dsp, slots, grus[first : first + at_once])

    def _launch(self, stream: Stream, dsp: Dsp, slots: int, grus: Sequence[Recurrence]) -> None:
        packed = b"".join(declarations.pack(SOURCE, "Recurrence", **asdict(gru)) for gru in grus)
        arguments = (dsp.packed(), declarations.pack(SOURCE, "Recurrences", at=packed))
        if self._in_cluster and slots <= _CLUSTER_SLOTS:
            stream.launch(self._in_cluster, (self._team, slots, len(grus)), _THREADS, *arguments)
            return
        for gru in grus if dsp.hops.start == 0 else ():
            stream.fill(gru.output, 4 * self._hidden * dsp.depth * slots, _UNWRITTEN)
        team = min(self._team, self._room)
        teams = min(slots, self._room // (team * len(grus)))
        grid = (team, teams, len(grus))
        stream.launch(self._kernel, grid, _THREADS, *arguments, slots, together=True)
