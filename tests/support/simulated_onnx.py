"""A simulated GPU whose TensorRT engines are ONNX models, computed by onnxruntime."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from anr.backends.tensorrt import package
from tests.support.simulated_engine import SimulatedEngine, array_at


def simulate(monkeypatch, cache, emulate=True):
    pytest.importorskip(package.RTX, reason="needs pip install '.[tensorrt-rtx]'")
    from tests.tensorrt.simulator import Simulator

    monkeypatch.setenv("ANR_CACHE_DIR", str(cache))
    simulator = Simulator(monkeypatch, emulate)
    runtime = SimpleNamespace(deserialize_cuda_engine=partial(_Engine, simulator))
    simulator.package.trt.Runtime = lambda _: runtime
    return simulator


class _Engine(SimulatedEngine):
    """Computes at the addresses that a context was given."""

    device_memory_size_v2 = 0

    def __init__(self, simulator, data):
        recipe, section = pickle.loads(data)
        piece, options = recipe.piece(section), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(piece, options)
        graph = onnx.load_model_from_string(piece).graph
        self._inputs = {value.name: _zeros_like(value.type.tensor_type) for value in graph.input}
        self._outputs = [value.name for value in graph.output]
        results = self._session.run(None, self._inputs)
        super().__init__(simulator, self._inputs | dict(zip(self._outputs, results, strict=True)))

    def run(self, addresses):
        views = {
            n: array_at(addresses[n], like.shape, like.dtype) for n, like in self._tensors.items()
        }
        results = self._session.run(None, {name: views[name] for name in self._inputs})
        for name, result in zip(self._outputs, results, strict=True):
            views[name][...] = result


def _zeros_like(tensor):
    shape = [dim.dim_value for dim in tensor.shape.dim]
    return np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
