"""An operation or activation that a back end does not know fails, and never runs as another.

tests/cpu/unknown_check.cpp does the same for the cpu back end.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np
import pytest

import anr
from anr.backends.cuda.batch_program import BatchProgram
from anr.backends.cuda.flow import Flow
from anr.backends.cuda.hop_program import HopProgram
from anr.backends.cuda.weights import Layout
from anr.backends.reference.network import initial_state, run_network
from anr.backends.tensorrt.layers import NetworkBuilder
from anr.backends.tensorrt.lowering import lower
from anr.backends.tensorrt.sections import BatchShape, cut
from anr.model.load import load
from anr.model.plan import INPUTS, Op
from tests.tensorrt.numpy_network import NumpyNetwork

UNKNOWN = IntEnum("Code", {"UNKNOWN": 99}).UNKNOWN


def with_unknown(field):
    """The dispatches of the default model, with that field of an upsampling changed."""
    plan = load().plan
    changed = next(d for d in plan.dispatches if d.op is Op.UPSAMPLE)
    return tuple(replace(d, **{field: UNKNOWN}) if d is changed else d for d in plan.dispatches)


def past_validation(field):
    """The plan that a back end would get if `Plan` learnt a new code before it did."""
    plan = replace(load().plan)
    object.__setattr__(plan, "dispatches", with_unknown(field))
    return plan


@pytest.mark.parametrize("field", ["op", "stage", "activation"])
def test_a_plan_refuses_it(field):
    with pytest.raises(anr.Error, match="is of an unknown kind"):
        replace(load().plan, dispatches=with_unknown(field))


@pytest.mark.parametrize("field", ["op", "activation"])
def test_the_reference_refuses_it(field):
    plan = past_validation(field)
    inputs = {name: np.zeros(shape) for name, shape in INPUTS.items()}
    with pytest.raises(AssertionError, match="UNKNOWN"):
        run_network(plan, inputs, initial_state(plan))


@pytest.mark.parametrize(
    "use", [HopProgram, lambda *both: BatchProgram(*both, 1 << 16), lambda _, layout: layout.pack()]
)
def test_cuda_refuses_the_operation(use):
    """An activation reaches the kernels by its name, so there the compiler refuses it."""
    flow = Flow(past_validation("op"))
    with pytest.raises(AssertionError, match="UNKNOWN"):
        use(flow, Layout(flow))


class _Zeros(NumpyNetwork):
    def __init__(self):
        self.input = lambda _, shape, dtype: np.zeros(shape, dtype)
        self.output = lambda *_: None


def test_tensorrt_refuses_it():
    plan = past_validation("op")
    _, decoders = cut(plan, deep=False)
    with pytest.raises(AssertionError, match="UNKNOWN"):
        lower(_Zeros(), plan, decoders, BatchShape(1), "fp32")
    with pytest.raises(AssertionError, match="UNKNOWN"):
        NetworkBuilder.activate(None, None, UNKNOWN)
