"""A loaded engine and its contexts. The device's context must be current throughout."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anr.backends.tensorrt import runtime_cache
from anr.backends.tensorrt.package import Package
from anr.backends.tensorrt.recipe import Recipe
from anr.backends.tensorrt.sections import Section
from anr.gpu.arena import Arena
from anr.gpu.stream import Stream

Addresses = Callable[[str], int]
"""Where the tensor of each name lies."""
Enqueue = Callable[[Stream], None]

TYPES = ("float32", "float16", "int32", "int64", "bool")
"""The types that inputs and outputs may have. TensorRT and NumPy use the same names."""

_SPARE_CONTEXTS = 32
"""This many contexts of closed slots are reused, as making them is the slowest part of opening."""


class Engine:
    """One section's engine, which lives until its arena closes."""

    def __init__(
        self, arena: Arena, package: Package, recipe: Recipe, section: Section, data: bytes
    ) -> None:
        self.section = section
        self._package = package
        self._spare_contexts: deque[Any] = deque(maxlen=_SPARE_CONTEXTS)
        self._kernels: runtime_cache.RuntimeCache | None = None
        arena.on_close(self._free)
        self._runtime = package.trt.Runtime(package.logger)
        self._engine = package.checked(
            self._runtime.deserialize_cuda_engine(data), f"load the {section.name}"
        )
        self._options = package.context_options(self._engine)
        if package.has_runtime_cache:
            entry = recipe.kernels_entry(section)
            self._kernels = runtime_cache.take(package, arena.device, self._options, entry)
        self.workspace_bytes: int = self._engine.device_memory_size_v2
        self._names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]

    def bind(
        self, arena: Arena, workspace: int, addresses: Addresses, warm_up: "WarmUp"
    ) -> Enqueue:
        """Point a context at those addresses. It is in use until that arena closes.

        TensorRT finishes setting a context up in its first run, which a capture cannot record.
        That run is on the warm-up's tensors, so it touches nothing at the addresses.
        """
        # A list, so that `enqueue` drops its reference when the context is given back.
        held = [self._spare_contexts.pop() if self._spare_contexts else self._new_context()]
        arena.on_close(lambda: self._spare_contexts.append(held.pop()))
        held[0].set_device_memory(workspace, self.workspace_bytes)
        checked = self._package.checked

        def point_at(address_of: Addresses) -> None:
            for name in self._names:
                checked(held[0].set_tensor_address(name, address_of(name)), f"bind {name}")

        def enqueue(stream: Stream) -> None:
            checked(held[0].execute_async_v3(stream.handle), f"run the {self.section.name}")

        point_at(partial(warm_up.address, self))
        enqueue(warm_up.stream)
        warm_up.stream.synchronize()
        point_at(addresses)
        return enqueue

    def keep_kernels(self) -> None:
        """Store the run-time cache, if making contexts has changed it."""
        if self._kernels:
            self._kernels.keep()

    def describe(self, name: str) -> tuple[int, np.dtype[np.generic]]:
        """The number and type of a tensor's values."""
        trt = self._package.trt
        types = {getattr(trt, type_name): type_name for type_name in TYPES}
        values = math.prod(self._engine.get_tensor_shape(name))
        return values, np.dtype(types[self._engine.get_tensor_dtype(name)])

    def tensors(self, outputs: bool) -> list[str]:
        modes = self._package.trt.TensorIOMode
        mode = modes.OUTPUT if outputs else modes.INPUT
        return [name for name in self._names if self._engine.get_tensor_mode(name) == mode]

    def _new_context(self) -> Any:
        context = self._engine.create_execution_context(self._options)
        return self._package.checked(context, f"make a context for the {self.section.name}")

    def _free(self) -> None:
        self._spare_contexts.clear()
        self._options = None
        self._engine = None
        self._runtime = None
        if self._kernels:
            self._kernels.give_back()
            self._kernels = None


class WarmUp:
    """Throw-away tensors, all zeros at first, on which engines can run."""

    def __init__(self, arena: Arena) -> None:
        self.stream = arena.stream()
        self._arena = arena
        self._addresses: dict[tuple[str, int], int] = {}

    def address(self, engine: Engine, name: str) -> int:
        values, dtype = engine.describe(name)
        key = (name, values * dtype.itemsize)
        if key not in self._addresses:
            self._addresses[key] = self._arena.allocate(key[1])
        return self._addresses[key]
