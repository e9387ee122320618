"""Small random networks whose shapes suit no vector width, and ways to run them."""

import math
import random
from dataclasses import replace

import numpy as np

from anr.backends.reference.channel import Channel
from anr.model import plan_file
from anr.model.load import Model
from anr.model.plan import INPUTS, OUTPUTS, Activation, Dispatch, Op, Plan, Stage

DRY, POST_FILTER = 0.1, 0.02
"""The settings that backend_check.cpp uses too."""


def as_model(plan):
    return Model.from_packed("test", plan_file.pack(plan))


def with_weights(plan, changed):
    return replace(plan, weights={**plan.weights, **changed})


def reference_output(plan, clip):
    channel = Channel(plan)
    hops = [channel.step(plan, hop, DRY, POST_FILTER)["output"] for hop in clip.reshape(-1, 480)]
    return np.concatenate(hops).astype(np.float32)


def random_plan(seed):
    """Two branches that each hold every operation, and that all three outputs depend on."""
    net = _RandomNetwork(seed)
    ends = []
    for x in INPUTS:
        layers = [net.conv, net.depthwise, net.upsample, net.gru, net.skip, net.tap_sum, net.conv]
        x = net.conv(x)
        for layer in net.random.sample(layers, len(layers)):
            x = layer(x)
        ends.append(net.linear(x, (3, 7)))
    joint = net.layer(Op.ADD, ends[0], (3, 7), other=ends[1])
    return net.finished(joint, seed % 3)


def dense_plan(inputs, outputs, groups=1, op=Op.LINEAR):
    """Its one linear layer or GRU of the given size takes `x` to `y`, with no activation."""
    net, plain = _RandomNetwork(inputs), {"activation": Activation.NONE}
    x = net.linear("feat_erb", (1, 7), **plain)
    x = net.linear(x, (1, groups * inputs), output="x", activation=Activation.TANH)
    tensors, state = {"weight": (groups, inputs, outputs), "bias": (groups * outputs,)}, None
    if op is Op.GRU:
        tensors = {"weight": (3 * outputs, inputs), "recurrent": (3 * outputs, outputs)}
        tensors["bias"], state = (2, 3 * outputs), (outputs,)
    y = net.layer(op, x, (1, groups * outputs), tensors, inputs, state, "y", groups=groups, **plain)
    return net.finished(y, 0)


class _RandomNetwork:
    def __init__(self, seed):
        self.random, self._values = random.Random(seed), np.random.default_rng(seed)
        self.dispatches, self.weights, self.activations, self.states = [], {}, dict(INPUTS), {}

    def finished(self, x, lookahead):
        """The plan in which all three outputs are made from `x`."""
        for name, shape in OUTPUTS.items():
            squash = Activation.TANH if name == "coefs" else Activation.SIGMOID
            self.linear(x, shape, output=name, activation=squash)
        return Plan(lookahead, tuple(self.dispatches), self.weights, self.activations, self.states)

    def layer(self, op, x, shape, tensors=None, fan_in=1, state=None, output=None, **fields):
        output = output or f"t{len(self.dispatches)}"
        self.activations[output] = shape
        for field, size in (tensors or {}).items():
            fields[field] = f"{output}.{field}"
            values = self._values.standard_normal(size) / math.sqrt(fan_in)
            self.weights[fields[field]] = values.astype(np.float32)
        if state:
            fields["state"] = f"{output}.state"
            self.states[fields["state"]] = state
        fields.setdefault("activation", Activation(self.random.choice([0, 0, 1, 1, 2, 3, 3])))
        self.dispatches.append(Dispatch(op, Stage.ENCODER, output, x, **fields))
        return output

    def conv(self, x, groups=None, outputs=None, stride=None, **fields):
        rows, channels = self.activations[x]
        groups = groups or self._divisor(channels, 4)
        outputs = outputs or groups * self.random.choice([1, 3, 8, 10, 16, 17, 25, 33, 48])
        stride = stride or self.random.randint(1, 3)
        frames, width = self.random.randint(1, 3), self.random.choice([1, 1, 3, 5])
        kernel = (channels // groups, frames, width)
        tensors = {"weight": (outputs, *kernel)} | self._bias(outputs)
        state = (frames - 1, rows, channels) if frames > 1 else None
        shape = (math.ceil(rows / stride), outputs)
        fields |= {"groups": groups, "stride": stride}
        return self.layer(Op.CONV, x, shape, tensors, math.prod(kernel), state, **fields)

    def depthwise(self, x, **options):
        channels = self.activations[x][1]
        return self.conv(x, channels, channels, **options)

    def skip(self, x):
        return self.layer(Op.ADD, x, self.activations[x], other=self.depthwise(x, stride=1))

    def upsample(self, x):
        rows, channels = self.activations[x]
        return self.layer(Op.UPSAMPLE, x, (2 * rows, channels), {"weight": (channels, 3)}, 2)

    def tap_sum(self, x):
        taps, channels = self.random.randint(2, 5), self.random.randint(1, 9)
        x = self.conv(x, 1, taps * channels)
        rows = self.activations[x][0]
        return self.layer(Op.TAP_SUM, x, (rows, channels), state=(taps - 1, rows, channels))

    def linear(self, x, shape, **fields):
        inputs, outputs = math.prod(self.activations[x]), math.prod(shape)
        groups = self._divisor(math.gcd(inputs, outputs), 8)
        tensors = {"weight": (groups, inputs // groups, outputs // groups)} | self._bias(outputs)
        return self.layer(Op.LINEAR, x, shape, tensors, inputs // groups, groups=groups, **fields)

    def gru(self, x):
        inputs = self.random.randint(5, 40)
        shape = (self.random.randint(3, 9), self.random.randint(1, 12))
        units = math.prod(shape)
        tensors = {"weight": (3 * units, inputs), "recurrent": (3 * units, units)}
        tensors["bias"] = (2, 3 * units)
        x = self.linear(x, (1, inputs))
        return self.layer(Op.GRU, x, shape, tensors, units, (units,), activation=Activation.NONE)

    def _divisor(self, number, most):
        return self.random.choice([n for n in range(1, most + 1) if number % n == 0])

    def _bias(self, size):
        return {"bias": (size,)} if self.random.random() < 0.6 else {}
