"""Plugins written in Python, which packages declare in the entry point group `anr.plugins`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, entry_points

import numpy as np

from anr import native
from anr.errors import Error, PluginError
from anr.native import Floats, ffi, lib
from anr.plugins import scan
from anr.plugins.kind import Copies, Kind, StageContext, controls
from anr.plugins.parameter import RESERVED, Parameter
from anr.plugins.scan import Broken
from anr.processing.options import MAX_BLOCK_SIZE, MAX_CHANNELS, check_sample_rate, whole_number
from anr.processing.processor import Format, Processor

GROUP = "anr.plugins"

_MAX_FRAMES = 8192
_MAX_LATENCY_SECONDS = 20


class Plugin:
    """The base of a Python plugin. Each stream makes its own instances, with no arguments.

    The host keeps the value of each parameter in the attribute of its name, from before `start` on.
    One thread at a time calls an instance, and in live use that is never the audio thread.
    """

    parameters: Sequence[Parameter] = ()
    sample_rate: int | None = None
    """The only rate that it takes. The host resamples."""
    channels: int | None = None
    """The only channel count that it takes. The host runs as many instances as it needs."""
    block_size: int | None = None
    """The only length of block that it takes. The host re-blocks."""
    latency: int = 0
    """The frames by which its output trails its input. It is read after the first `start`."""

    def start(self, sample_rate: int, channels: int) -> None:
        """Get ready for new audio, forgetting any earlier. Called again after each reset."""

    def process(self, block: Floats) -> Floats:
        """Return as many frames as `block` has. It is `(frames, channels)`, and may be changed."""
        raise NotImplementedError("a plugin must define process")

    def close(self) -> None:
        """Free what the instance holds."""


@dataclass
class PythonKind(Kind):
    standard = "python"

    name: str
    summary: str
    parameters: Sequence[Parameter]
    entry: EntryPoint
    package: str

    def details(self) -> dict[str, object]:
        return {"package": self.package, "class": self.entry.value}

    def fingerprint(self) -> str:
        return f"{self.package} {self.entry.value} {self.parameters}"

    def open(self, context: StageContext, values: Mapping[str, float]) -> Processor:
        return open_plugin(self, self.entry.load(), context.format, values)


def names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def installed() -> Iterator[PythonKind | Broken]:
    return scan.each(load, names())


def load(name: str) -> PythonKind:
    entry = entry_points(group=GROUP)[name]
    with _as_plugin_error(name, "could not be imported"):
        loaded = entry.load()
    if not (isinstance(loaded, type) and issubclass(loaded, Plugin)):
        raise PluginError(f"{name} stands for {entry.value}, which is no subclass of anr.Plugin")
    declared = loaded.parameters
    if not isinstance(declared, Sequence) or not all(isinstance(p, Parameter) for p in declared):
        raise PluginError(f"the parameters of {name} must be a list of anr.Parameter")
    if taken := [p.name for p in declared if p.name in RESERVED or hasattr(Plugin, p.name)]:
        raise PluginError(f"{name} cannot have a parameter named {taken[0]}; anr uses that name")
    summary = (loaded.__doc__ or "").strip().partition("\n")[0]
    package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
    plain = EntryPoint(entry.name, entry.value, GROUP)  # Unlike `entry`, this can be pickled.
    return PythonKind(name, summary, tuple(declared), plain, package)


def open_plugin(
    kind: Kind, make: Callable[[], Plugin], outer: Format, values: Mapping[str, float]
) -> Processor:
    first = _Processor(kind, make, outer, values)
    spare, width = [first], first.format.channels

    def open_copy(_: int) -> Processor:
        return spare.pop() if spare else _Processor(kind, make, outer, values)

    return Copies(outer.channels, width, width, open_copy)


class _Processor(Processor):
    realtime_safe = False

    def __init__(
        self, kind: Kind, make: Callable[[], Plugin], outer: Format, values: Mapping[str, float]
    ) -> None:
        with _as_plugin_error(kind.name, "failed to start"), ExitStack() as undo:
            plugin = make()
            undo.callback(plugin.close)
            _assign(plugin, kind.parameters, [values[p.name] for p in kind.parameters])
            super().__init__(_format_of(plugin, outer))
            plugin.start(self.format.sample_rate, self.format.channels)
            most = _MAX_LATENCY_SECONDS * self.format.sample_rate
            latency = whole_number("latency", plugin.latency, 0, most)
            self._cleanup.enter_context(undo.pop_all())
        self._python = python = _Callback(kind, plugin, self.format)
        self._callback = ffi.callback(
            "shim_effect_callback", python.run, lib.SHIM_FAILED, python.keep_error
        )
        initial, exchange = controls(kind.parameters, values), native.floats(python.exchange)
        self._attach(
            lib.shim_callback_effect_create(
                self.format.to_native(), initial, len(initial), latency, exchange, self._callback
            )
        )

    def failure(self) -> BaseException:
        return self._python.error


class _Callback:
    """The native processor calls `run` for each block, which is then in `exchange`."""

    error: BaseException

    def __init__(self, kind: Kind, plugin: Plugin, audio_format: Format) -> None:
        self._kind, self._plugin, self._format = kind, plugin, audio_format
        self._block_size = plugin.block_size
        self.exchange = np.zeros((audio_format.max_frames, audio_format.channels), np.float32)

    def run(self, frames: int, values: native.Pointer, fresh: int) -> int:
        plugin, step = self._plugin, self._block_size or frames
        with _as_plugin_error(self._kind.name, "failed"):
            _assign(plugin, self._kind.parameters, values)
            if fresh:
                plugin.start(self._format.sample_rate, self._format.channels)
            for start in range(0, frames, step):
                block = self.exchange[start : start + step]
                result = plugin.process(block.copy())  # A plugin may keep what it is given.
                if (shape := getattr(result, "shape", None)) != block.shape:
                    got = f"the shape {shape}" if shape is not None else type(result).__name__
                    raise ValueError(f"process returned {got} for a block of shape {block.shape}")
                block[:] = result
        return int(lib.SHIM_OK)

    def keep_error(self, _kind: object, error: BaseException, _traceback: object) -> None:
        self.error = error


def _assign(plugin: Plugin, parameters: Sequence[Parameter], values: Sequence[float]) -> None:
    for index, parameter in enumerate(parameters):
        setattr(plugin, parameter.name, (round if parameter.integer else float)(values[index]))


def _format_of(plugin: Plugin, outer: Format) -> Format:
    block = whole_number("block_size", plugin.block_size or 1, 1, MAX_BLOCK_SIZE)
    return replace(
        outer,
        sample_rate=check_sample_rate(plugin.sample_rate or outer.sample_rate),
        channels=whole_number("channels", plugin.channels or outer.channels, 1, MAX_CHANNELS),
        block=block,
        max_frames=-(-min(outer.max_frames, _MAX_FRAMES) // block) * block,
    )


@contextmanager
def _as_plugin_error(name: str, failed: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
        raise PluginError(f"{name} {failed}: {kind}{error}") from error
