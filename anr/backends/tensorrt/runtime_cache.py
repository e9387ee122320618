"""The kernels that TensorRT for RTX compiles as it makes a context, in memory and on disk."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from anr import cache
from anr.backends.tensorrt.package import Package
from anr.gpu.device import Device

log = logging.getLogger(__name__)


class RuntimeCache:
    """Get one from `take`. It is read once and written once at most.

    TensorRT for RTX 1.6 leaks a copy of the cache at each read and write, some 150 kB. So a cache
    outlives its engine, and serves the next one of its kind.
    """

    def __init__(
        self, package: Package, options: Any, entry: Path, idle: list["RuntimeCache"]
    ) -> None:
        self.handle = package.checked(options.create_runtime_cache(), "make a run-time cache")
        self._entry = entry
        self._idle = idle
        self._kept = False
        stored = cache.read(entry)
        if stored and not self.handle.deserialize(stored):
            log.info("the run-time cache is stale, so kernels are compiled again")
            stored = None
        self._stored_bytes = len(stored or b"")

    def keep(self) -> None:
        """Call after making a context. Shapes are fixed, so the first one compiles all there is."""
        if not self._kept:
            self._kept = True
            data = bytes(self.handle.serialize())
            if len(data) != self._stored_bytes:
                cache.write(self._entry, data)

    def give_back(self) -> None:
        """Call once the engine and its contexts are gone."""
        self._idle.append(self)


_idle: defaultdict[tuple[Package, int, Path], list[RuntimeCache]] = defaultdict(list)


def take(package: Package, device: Device, options: Any, entry: Path) -> RuntimeCache:
    """Attach a cache to an engine's options. No other engine has it until it is given back."""
    idle = _idle[package, device.index, entry]
    try:
        taken = idle.pop()
    except IndexError:
        taken = RuntimeCache(package, options, entry, idle)
    package.checked(options.set_runtime_cache(taken.handle), "use a run-time cache")
    return taken
