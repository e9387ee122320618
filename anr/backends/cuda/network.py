"""A model on one GPU: its weights, and the kernels that were generated for it."""

from dataclasses import dataclass
from functools import cached_property

from anr.backends.cuda import weights
from anr.backends.cuda.batch_program import BatchProgram
from anr.backends.cuda.flow import Flow
from anr.backends.cuda.hop_program import HopProgram
from anr.gpu import compiler
from anr.gpu.arena import Arena
from anr.gpu.recurrence import Recurrences
from anr.gpu.stream import Kernel
from anr.model.plan import Dispatch, Plan

GATES_SOURCE = "network/gates.cu"
TERMS = {"fp32": 2, "fp16": 1}
"""Each operand of the tensor cores is the sum of this many FP16 numbers."""


@dataclass(frozen=True)
class BatchKernels:
    by_name: dict[str, Kernel]
    fragments: dict[Dispatch, int]
    """The address of each GRU's weights for the tensor cores."""


class Network:
    """Kernels are compiled and loaded when first wanted, which needs the context to be current."""

    def __init__(self, arena: Arena, plan: Plan, precision: str) -> None:
        self._arena = arena
        self._terms = TERMS[precision]
        self.flow = Flow(plan)
        self._layout = weights.Layout(self.flow)
        self.hop_program = HopProgram(self.flow, self._layout)
        self.batch_program = BatchProgram(self.flow, self._layout, arena.device.shared_bytes)
        self.weights = arena.upload(self._layout.pack())

    def weight(self, name: str | None) -> int:
        """The address of a weight on the GPU."""
        return self.weights + 4 * self._layout.start(name)

    @cached_property
    def hop_kernel(self) -> Kernel:
        cubin = self.hop_program.cubin(self._arena.device.capability)
        return self._arena.load(cubin).kernel("hop")

    @cached_property
    def batch_kernels(self) -> BatchKernels:
        arena, device, flow = self._arena, self._arena.device, self.flow
        layers = arena.load(self.batch_program.cubin(device.capability))
        gates = arena.load(
            gates_cubin(device.capability, flow.hidden, self._terms, device.portable)
        )
        kernels = {fused.name: layers.kernel(fused.name) for fused in self.batch_program.kernels}
        kernels |= {name: gates.kernel(name) for name in ("project", "whole_step")}
        fragments = {d: weights.gru_fragments(flow, d, self._terms) for d in flow.grus}
        return BatchKernels(kernels, {d: arena.upload(array) for d, array in fragments.items()})

    @cached_property
    def recurrences(self) -> Recurrences:
        return Recurrences(self._arena, self.flow.hidden)


def gates_cubin(capability: int, hidden: int, terms: int, portable: bool) -> bytes:
    defines = {"ANR_HIDDEN": hidden, "ANR_TERMS": terms, "ANR_PORTABLE": int(portable)}
    return compiler.cubin(GATES_SOURCE, capability, defines)
