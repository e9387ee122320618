"""Runs a plan's dispatches for one hop."""

from collections.abc import Mapping
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from anr.model.plan import Activation, Dispatch, Op, Plan

Array = NDArray[Any]
State = dict[str, Array]


def initial_state(plan: Plan) -> State:
    return {name: np.zeros(shape, np.float32) for name, shape in plan.states.items()}


def run_network(plan: Plan, inputs: Mapping[str, Array], state: State) -> dict[str, Array]:
    """Advance `state` by one hop and return every activation."""
    values = {name: value.astype(np.float32) for name, value in inputs.items()}
    for d in plan.dispatches:
        x = values[d.input]
        match d.op:
            case Op.CONV:
                y = _conv(plan, d, x, state)
            case Op.UPSAMPLE:
                y = _upsample(plan.weight(d.weight), x)
            case Op.LINEAR:
                y = (x.reshape(d.groups, 1, -1) @ plan.weight(d.weight)).ravel() + _bias(plan, d)
            case Op.GRU:
                y = _gru(plan, d, x.ravel(), state)
            case Op.ADD:
                y = x + values[d.reads[1]]
            case Op.TAP_SUM:
                y = _tap_sum(d, x, state)
            case _:
                assert_never(d.op)
        values[d.output] = _activate(d.activation, y).reshape(plan.activations[d.output])
    return values


def _conv(plan: Plan, d: Dispatch, x: Array, state: State) -> Array:
    weight = plan.weight(d.weight)
    channels, group_inputs, _, width = weight.shape
    frames = x[np.newaxis]
    if d.state:
        frames = np.concatenate([state[d.state], frames])
        state[d.state] = frames[1:]
    rows = len(x)
    padded = np.zeros((len(frames), rows + width - 1, x.shape[1]), np.float32)
    padded[:, width // 2 : width // 2 + rows] = frames
    # [width, frame, output row, group, input] -> [group, output row, input * frame * width]
    patches = np.stack([padded[:, j : j + rows : d.stride] for j in range(width)])
    patches = patches.reshape(*patches.shape[:3], d.groups, group_inputs).transpose(3, 2, 4, 1, 0)
    patches = patches.reshape(*patches.shape[:2], -1)
    y = patches @ weight.reshape(d.groups, channels // d.groups, -1).transpose(0, 2, 1)
    result: Array = y.transpose(1, 0, 2).reshape(-1, channels) + _bias(plan, d)
    return result


def _upsample(weight: Array, x: Array) -> Array:
    following = np.concatenate([x[1:], np.zeros_like(x[:1])])
    even = weight[:, 1] * x
    odd = weight[:, 2] * x + weight[:, 0] * following
    return np.stack([even, odd], axis=1)


def _gru(plan: Plan, d: Dispatch, x: Array, state: State) -> Array:
    assert d.state
    h = state[d.state]
    input_bias, recurrent_bias = plan.weight(d.bias)
    xz, xr, xn = (plan.weight(d.weight) @ x + input_bias).reshape(3, -1)
    hz, hr, hn = (plan.weight(d.recurrent) @ h + recurrent_bias).reshape(3, -1)
    z, r = _sigmoid(xz + hz), _sigmoid(xr + hr)
    state[d.state] = (1 - z) * np.tanh(xn + r * hn) + z * h
    return state[d.state]


def _tap_sum(d: Dispatch, x: Array, state: State) -> Array:
    assert d.state
    due = state[d.state]
    soonest_first = x.reshape(*due.shape[1:], -1).transpose(2, 0, 1)[::-1]
    sums: Array = soonest_first + np.concatenate([due, np.zeros_like(due[:1])])
    state[d.state] = sums[1:]
    return sums[:1]


def _bias(plan: Plan, d: Dispatch) -> Array | float:
    return plan.weights[d.bias] if d.bias else 0.0


def _sigmoid(x: Array) -> Array:
    result: Array = np.exp(-np.logaddexp(0, -x))  # Cannot overflow.
    return result


def _activate(activation: Activation, x: Array) -> Array:
    match activation:
        case Activation.NONE:
            return x
        case Activation.RELU:
            return np.maximum(x, 0)
        case Activation.SIGMOID:
            return _sigmoid(x)
        case Activation.TANH:
            return np.tanh(x)
    assert_never(activation)
