"""A fake GPU with a TensorRT run time, to test all that lies around the engines without them.

The kernels, the lowering, the slots and the shim are the real ones. NumPy computes each engine's
section.
"""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import tensorrt_rtx

from anr.backends.tensorrt import build_process, package
from anr.backends.tensorrt.lowering import lower
from tests.support.fake_gpu import FakeGpu
from tests.support.simulated_engine import SimulatedEngine, array_at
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


class _Engine(SimulatedEngine):
    device_memory_size_v2 = 256

    def __init__(self, simulator, data):
        recipe, section = pickle.loads(data)
        super().__init__(simulator, {})
        self._lower = lambda network: lower(
            network, recipe.model.plan, section, recipe.batch, recipe.precision
        )
        self._lower(_BoundNetwork(self._tensors.__setitem__, self._zeros))

    def _zeros(self, name, shape, dtype):
        return self._tensors.setdefault(name, np.zeros(shape, dtype))

    def run(self, addresses):
        def view(name, shape, dtype):
            return array_at(addresses[name], shape, dtype)

        self._lower(_BoundNetwork(lambda n, x: np.copyto(view(n, x.shape, x.dtype), x), view))


class _BoundNetwork(NumpyNetwork):
    def __init__(self, write, read):
        self.output, self.input = write, read
