"""Finds TensorRT, and hides the differences between the packages `tensorrt_rtx` and `tensorrt`."""

import importlib
import importlib.util
import logging
import os
import re
from collections import deque
from functools import cache
from typing import Any

from anr.errors import BackendError, OutOfMemoryError
from anr.gpu.driver import install_gpu_extra

log = logging.getLogger(__name__)

RTX, CLASSIC = "tensorrt_rtx", "tensorrt"

_OLDEST = {RTX: (1, 4), CLASSIC: (10, 13)}
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|insufficient memory|memory.?allocation|(could not|failed to) (be )?allocate",
    re.IGNORECASE,
)


class EngineError(BackendError):
    """An engine cannot be built, loaded or run, though there is memory for it."""


class Package:
    """One imported package. Get it from `find`."""

    def __init__(self, trt: Any) -> None:
        self.trt = trt
        self.name: str = trt.__name__
        self.version: str = trt.__version__
        self.has_runtime_cache = self.name == RTX
        self._errors: deque[str] = deque(maxlen=8)
        self.logger = _make_logger(trt, self._errors)
        if self.name == CLASSIC:
            trt.init_libnvinfer_plugins(self.logger, "")  # Some ONNX operators are plugins there.

    def __str__(self) -> str:
        return f"TensorRT{' for RTX' if self.name == RTX else ''} {self.version}"

    def checked(self, result: Any, action: str) -> Any:
        """TensorRT fails by returning None or False, and gives its reasons to the logger."""
        reasons = "; ".join(dict.fromkeys(self._errors.copy()))
        self._errors.clear()
        if result is not None and result is not False:
            return result
        message = f"{self} cannot {action}: {reasons or 'it gave no reason'}"
        if _OUT_OF_MEMORY.search(reasons):
            raise OutOfMemoryError(f"{message}; close other programs that use the GPU")
        raise EngineError(message)

    def lacks_fp32_products(self, capability: int) -> bool:
        return self.name == RTX and capability < 80

    def allow_capture(self, config: Any) -> None:
        """An engine that may allocate while it runs cannot be recorded in a graph."""
        if self.name == RTX:
            config.set_flag(self.trt.BuilderFlag.REQUIRE_USER_ALLOCATION)

    def aim_at_current_gpu(self, config: Any) -> None:
        """By default, TensorRT for RTX builds for every RTX card and for no other."""
        if self.name == RTX:
            config.num_compute_capabilities = 1
            aimed = config.set_compute_capability(self.trt.ComputeCapability.CURRENT, 0)
            self.checked(aimed, "build for this GPU")

    def timing_cache(self, config: Any, stored: bytes | None) -> Any:
        """Attach the timings of earlier builds. TensorRT for RTX times nothing, and gives None."""
        if self.name == RTX:
            return None
        for data in (stored or b"", b""):
            timings = config.create_timing_cache(data)
            if timings is not None and config.set_timing_cache(timings, False):
                return timings
        return None

    def context_options(self, engine: Any) -> Any:
        """The argument that makes a context with no workspace of its own."""
        strategy = self.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if self.name != RTX:
            return strategy
        config = self.checked(engine.create_runtime_config(), "configure an engine")
        config.set_execution_context_allocation_strategy(strategy)
        return config


def find() -> Package:
    """The package that ANR_TENSORRT names, or else the first that is installed."""
    chosen = os.environ.get("ANR_TENSORRT", "").lower()
    if chosen and chosen not in _OLDEST:
        raise BackendError(f"ANR_TENSORRT is {chosen!r}; set it to {RTX} or {CLASSIC}, or unset it")
    for name in [chosen] if chosen else _OLDEST:
        if importlib.util.find_spec(name):
            return load(name)
    raise BackendError(f"{chosen or 'TensorRT'} is not installed: {_install()}")


@cache
def load(name: str) -> Package:
    try:
        trt = importlib.import_module(name)
        version = tuple(map(int, trt.__version__.split(".")[:2]))
    except (ImportError, OSError, AttributeError) as error:
        raise BackendError(f"the {name} package does not load ({error}): {_install()}") from None
    if version < _OLDEST[name]:
        oldest = ".".join(map(str, _OLDEST[name]))
        raise BackendError(f"{name} {trt.__version__} is older than {oldest}: {_install()}")
    return Package(trt)


def _install() -> str:
    return (
        f"{install_gpu_extra('tensorrt-rtx')} (GeForce and RTX cards) or "
        f"{install_gpu_extra('tensorrt')} (data-centre cards)"
    )


def _make_logger(trt: Any, errors: deque[str]) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                errors.append(message.strip())
            important = int(severity) <= int(trt.ILogger.Severity.WARNING)
            log.log(logging.INFO if important else logging.DEBUG, "TensorRT: %s", message)

    return Logger()
