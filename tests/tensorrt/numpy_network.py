"""A `layers.NetworkBuilder` that computes at once, so that the lowering runs with no GPU."""

import numpy as np

from anr.backends.reference.network import _activate


class NumpyNetwork:
    """Reads its inputs from a dictionary of arrays, and adds its outputs to it."""

    concatenate = staticmethod(np.concatenate)

    def __init__(self, tensors):
        self._tensors = tensors

    def input(self, name, shape, dtype):
        return self._tensors[name].astype(dtype).reshape(shape)

    def output(self, name, x):
        self._tensors[name] = x

    def pad(self, x, axis, before, after):
        return np.pad(x, [(before, after) if i == axis else (0, 0) for i in range(x.ndim)])

    def activate(self, x, activation):
        return _activate(activation, x)
