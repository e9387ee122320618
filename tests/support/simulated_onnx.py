"""A simulated GPU whose TensorRT engines are ONNX models, computed by onnxruntime."""

import pickle
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest

from anr.backends.tensorrt import package


def simulate(monkeypatch, cache, emulate=True):
    pytest.importorskip(package.RTX, reason="needs pip install '.[tensorrt-rtx]'")
    from tests.tensorrt.simulator import Simulator

    monkeypatch.setenv("ANR_CACHE_DIR", str(cache))
    simulator = Simulator(monkeypatch, emulate)
    runtime = SimpleNamespace(deserialize_cuda_engine=partial(_Engine, simulator))
    simulator.package.trt.Runtime = lambda _: runtime
    return simulator


class _Engine:
    """Computes at the addresses that a context was given."""

    device_memory_size_v2 = 0
    create_runtime_config = mock.Mock(
        **{"return_value.create_runtime_cache.return_value.serialize.return_value": b"code"}
    )

    def __init__(self, simulator, data):
        recipe, section = pickle.loads(data)
        piece, options = recipe.piece(section), onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._simulator, self._session = simulator, onnxruntime.InferenceSession(piece, options)
        graph = onnx.load_model_from_string(piece).graph
        self._inputs = {value.name: _zeros_like(value.type.tensor_type) for value in graph.input}
        self._outputs = [value.name for value in graph.output]
        results = self._session.run(None, self._inputs)
        self._tensors = self._inputs | dict(zip(self._outputs, results, strict=True))
        self.num_io_tensors = len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return getattr(self._simulator.package.trt, self._tensors[name].dtype.name)

    def create_execution_context(self, _options):
        addresses, real = {}, self._simulator.has_memory

        def bind(name, address):
            addresses[name] = address
            return address % 256 == 0 or not real

        def execute(_stream):
            assert len(set(addresses.values())) == self.num_io_tensors, "tensors share a buffer"
            self._simulator.enqueue(partial(self._run, dict(addresses)))
            return True

        return mock.Mock(set_tensor_address=bind, execute_async_v3=execute)

    def _run(self, addresses):
        from tests.tensorrt.simulator import _view

        views = {
            n: _view(addresses[n], like.shape, like.dtype) for n, like in self._tensors.items()
        }
        results = self._session.run(None, {name: views[name] for name in self._inputs})
        for name, result in zip(self._outputs, results, strict=True):
            views[name][...] = result


def _zeros_like(tensor):
    shape = [dim.dim_value for dim in tensor.shape.dim]
    return np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
