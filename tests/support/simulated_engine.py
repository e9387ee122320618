"""What anr uses of a loaded TensorRT engine, for stand-ins that compute on a simulated GPU."""

import ctypes
import math
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np


class SimulatedEngine:
    """`tensors` has an array like each input and output. A subclass computes in `run`."""

    def __init__(self, simulator, tensors):
        self._simulator, self._tensors = simulator, tensors

    def run(self, addresses):
        raise NotImplementedError

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return getattr(self._simulator.package.trt, self._tensors[name].dtype.name)

    def create_runtime_config(self):
        return mock.Mock(**{"create_runtime_cache.return_value.serialize.return_value": b"code"})

    def create_execution_context(self, _options):
        addresses = {}

        def bind(name, address):
            addresses[name] = address
            return address % 256 == 0 or not self._simulator.has_memory

        def execute(_stream):
            assert len(set(addresses.values())) == self.num_io_tensors, "tensors share a buffer"
            self._simulator.enqueue(partial(self.run, dict(addresses)))
            return True

        return SimpleNamespace(
            set_device_memory=lambda *_: None, set_tensor_address=bind, execute_async_v3=execute
        )


def array_at(address, shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))
