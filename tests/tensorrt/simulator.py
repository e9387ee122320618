"""A fake GPU with a TensorRT run time, to test all that lies around the engines without them.

The kernels, the lowering, the slots and the shim are the real ones. NumPy computes each engine's
section.
"""

import ctypes
import math
import pickle
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import tensorrt_rtx

from anr.backends.tensorrt import build_process, package
from anr.backends.tensorrt.lowering import lower
from tests.support.fake_gpu import FakeGpu
from tests.tensorrt.numpy_network import NumpyNetwork


class Simulator(FakeGpu):
    def __init__(self, monkeypatch, emulate=True):
        super().__init__(monkeypatch, emulate=emulate, capability=80)
        self.has_memory = emulate
        self.built = []
        """The recipe of each build."""
        trt = SimpleNamespace(**vars(tensorrt_rtx))
        trt.Runtime = lambda _: SimpleNamespace(deserialize_cuda_engine=partial(_Engine, self))
        self.package = package.Package(trt)
        monkeypatch.setattr(package, "find", lambda: self.package)
        monkeypatch.setattr(build_process, "build", self.build)

    def build(self, request):
        self.built.append(request.recipe)
        return [pickle.dumps((request.recipe, section)) for section in request.recipe.sections]


class _Engine:
    device_memory_size_v2 = 256

    def __init__(self, simulator, data):
        recipe, section = pickle.loads(data)
        self._simulator = simulator
        self._lower = lambda network: lower(
            network, recipe.model.plan, section, recipe.batch, recipe.precision
        )
        self._tensors = {}
        self._lower(_BoundNetwork(self._tensors.__setitem__, self._zeros))
        self.num_io_tensors = len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return getattr(tensorrt_rtx, self._tensors[name].dtype.name)

    def create_runtime_config(self):
        return mock.Mock(**{"create_runtime_cache.return_value.serialize.return_value": b"code"})

    def create_execution_context(self, _options):
        addresses = {}

        def bind(name, address):
            addresses[name] = address
            return address % 256 == 0 or not self._simulator.has_memory

        def execute(_stream):
            self._simulator.enqueue(partial(self._run, dict(addresses)))
            return True

        return SimpleNamespace(
            set_device_memory=lambda *_: None, set_tensor_address=bind, execute_async_v3=execute
        )

    def _zeros(self, name, shape, dtype):
        return self._tensors.setdefault(name, np.zeros(shape, dtype))

    def _run(self, addresses):
        def view(name, shape, dtype):
            return _view(addresses[name], shape, dtype)

        self._lower(_BoundNetwork(lambda n, x: np.copyto(view(n, x.shape, x.dtype), x), view))


class _BoundNetwork(NumpyNetwork):
    def __init__(self, write, read):
        self.output, self.input = write, read


def _view(address, shape, dtype=np.float32):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))
