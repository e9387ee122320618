"""The plan: a network as weights, a flat table of dispatches, and the state that carries over.

A plan describes one hop. Activations are `[rows, channels]`, a row being a frequency, and are
flattened in that order. docs/plan-format.md defines each operation.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from anr.errors import ModelError
from anr.model.constants import BANDS, FILTER_BINS, FILTER_TAPS, HOP

Shape = tuple[int, ...]

INPUTS = {"feat_erb": (BANDS, 1), "feat_spec": (FILTER_BINS, 2)}
OUTPUTS = {"mask": (BANDS, 1), "coefs": (FILTER_BINS, 2 * FILTER_TAPS), "lsnr_unit": (1, 1)}
"""`lsnr_unit` runs from 0 to 1 as the local SNR runs from MIN_LSNR to MAX_LSNR."""


class Op(IntEnum):
    """The values are stored in plan files."""

    CONV = 1
    """Grouped convolution, causal in time. `weight[out, in/groups, frames, 1 or more rows]`, an
    optional `bias`, and with several frames `state[frames - 1, rows, in]`, oldest first."""
    UPSAMPLE = 2
    """Depthwise transposed convolution that doubles the rows. `weight[channels, 3]`."""
    LINEAR = 3
    """Grouped product with the flattened input. `weight[groups, in, out]`, an optional `bias`."""
    GRU = 4
    """`weight[3H, in]`, `recurrent[3H, H]`, `bias[2, 3H]` and `state[H]`; gates are z, r, n."""
    ADD = 5
    """`input + other`."""
    TAP_SUM = 6
    """Sums `input[rows, channels * taps]` along time: tap j of a channel reaches the output
    `taps - 1 - j` hops later. `state[taps - 1, rows, channels]` holds the sums, soonest first."""


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    SIGMOID = 2
    TANH = 3


class Stage(IntEnum):
    """A dispatch reads only from its own stage and the encoder, so the decoders are independent."""

    ENCODER = 0
    MASK_DECODER = 1
    FILTER_DECODER = 2


@dataclass(frozen=True)
class Dispatch:
    """One operation. Operands are tensor names, and the activation is applied last."""

    op: Op
    stage: Stage
    output: str
    input: str
    other: str | None = None
    weight: str | None = None
    recurrent: str | None = None
    bias: str | None = None
    state: str | None = None
    groups: int = 1
    stride: int = 1
    activation: Activation = Activation.NONE

    @property
    def reads(self) -> tuple[str, ...]:
        """The activations that it takes as inputs."""
        return (self.input,) if self.other is None else (self.input, self.other)

    @property
    def weight_names(self) -> tuple[str, ...]:
        return tuple(name for name in (self.weight, self.recurrent, self.bias) if name)


@dataclass(frozen=True, eq=False)
class Plan:
    """A validated network. Every state starts as zeros."""

    lookahead: int
    """Hops of input that the network sees beyond the frame it cleans."""
    dispatches: tuple[Dispatch, ...]
    weights: Mapping[str, NDArray[np.float32]]
    activations: Mapping[str, Shape]
    states: Mapping[str, Shape]

    def __post_init__(self) -> None:
        _validate(self)

    @property
    def delay(self) -> int:
        """Samples by which the output trails the input."""
        return HOP * (self.lookahead + 1)

    @cached_property
    def structure(self) -> tuple[object, ...]:
        """Everything except the weights' values. Plans with equal structures can be swapped."""
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        tables = (shapes, self.activations, self.states)
        return (self.lookahead, self.dispatches, *(tuple(sorted(t.items())) for t in tables))

    def weight(self, name: str | None) -> NDArray[np.float32]:
        """The weight that a dispatch names in a field which its operation requires."""
        assert name is not None
        return self.weights[name]


def _validate(plan: Plan) -> None:
    if not 0 <= plan.lookahead < FILTER_TAPS:
        raise ModelError(f"a lookahead of {plan.lookahead} hops is outside 0 to {FILTER_TAPS - 1}")
    for name, weight in plan.weights.items():
        if not np.isfinite(weight).all():
            raise ModelError(f"weight {name} holds NaN or infinite values")
    written = dict.fromkeys(INPUTS, Stage.ENCODER)
    free_states = set(plan.states)
    for dispatch in plan.dispatches:
        codes = (dispatch.op, dispatch.stage, dispatch.activation)
        if tuple(map(type, codes)) != (Op, Stage, Activation):
            raise ModelError(f"layer {dispatch.output} is of an unknown kind")
        visible = (Stage.ENCODER, dispatch.stage)
        if dispatch.output in written or any(written.get(n) not in visible for n in dispatch.reads):
            raise ModelError(f"layer {dispatch.output} is out of order")
        if dispatch.state is not None:
            if dispatch.state not in free_states:
                raise ModelError(f"layer {dispatch.output} has no state of its own")
            free_states.remove(dispatch.state)
        try:
            fits = _operands_fit(plan, dispatch)
        except (KeyError, ValueError, ZeroDivisionError):
            fits = False
        if not fits:
            raise ModelError(f"the shapes of layer {dispatch.output} do not fit together")
        written[dispatch.output] = dispatch.stage
    for name, shape in (INPUTS | OUTPUTS).items():
        if name not in written or plan.activations.get(name) != shape:
            raise ModelError(f"the network has no {name} of shape {shape}")


def _operands_fit(plan: Plan, d: Dispatch) -> bool:
    rows, channels = plan.activations[d.input]
    out_rows, out_channels = plan.activations[d.output]
    size, out_size = rows * channels, out_rows * out_channels
    given: dict[str, Shape] = {
        field: table[name]
        for field, name, table in (
            ("other", d.other, plan.activations),
            ("state", d.state, plan.states),
        )
        if name is not None
    }
    for field, name in (("weight", d.weight), ("recurrent", d.recurrent), ("bias", d.bias)):
        if name is not None:
            given[field] = plan.weights[name].shape

    wanted: dict[str, Shape]
    match d.op:
        case Op.CONV:
            _, _, frames, width = given["weight"]
            wanted = {"weight": (out_channels, channels // d.groups, frames, width)}
            wanted |= {"bias": (out_channels,)} if d.bias else {}
            wanted |= {"state": (frames - 1, rows, channels)} if frames > 1 else {}
            fits = (
                channels % d.groups == out_channels % d.groups == 0
                and width % 2 == 1
                and out_rows == math.ceil(rows / d.stride)
            )
        case Op.UPSAMPLE:
            wanted = {"weight": (channels, 3)}
            fits = (out_rows, out_channels) == (2 * rows, channels)
        case Op.LINEAR:
            wanted = {"weight": (d.groups, size // d.groups, out_size // d.groups)}
            wanted |= {"bias": (out_size,)} if d.bias else {}
            fits = size % d.groups == out_size % d.groups == 0
        case Op.GRU:
            gates = 3 * out_size
            wanted = {"weight": (gates, size), "recurrent": (gates, out_size)}
            wanted |= {"bias": (2, gates), "state": (out_size,)}
            fits = d.activation is Activation.NONE
        case Op.ADD:
            wanted = {"other": (rows, channels)}
            fits = (out_rows, out_channels) == (rows, channels)
        case Op.TAP_SUM:
            wanted = {"state": (channels // out_channels - 1, rows, out_channels)}
            fits = out_rows == rows and channels % out_channels == 0 and channels > out_channels
        case _:
            assert_never(d.op)
    plain = (d.stride == 1 or d.op is Op.CONV) and (d.groups == 1 or d.op in (Op.CONV, Op.LINEAR))
    return fits and plain and given == wanted and min(d.groups, d.stride) > 0
