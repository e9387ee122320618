"""What one `anr live` runs: one route or two, and the settings that may change meanwhile."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from anr.errors import UsageError
from anr.host.chain import Chain
from anr.host.chain_processor import ChainProcessor
from anr.host.denoiser import Denoiser
from anr.live.control import Message
from anr.live.live import Live
from anr.live.route import Route
from anr.live.stats import LiveStats
from anr.live.virtual import VirtualDevice
from anr.native import lib

_SWITCHES = ("bypass", "mute")
_REPORTED = ("state", "model", "backend", "input", "output", "latency_ms", "late_hops", "xruns")


class Direction(Live):
    """A `Live` on any route. It borrows the virtual device, and waits to be started."""

    def __init__(
        self, source: Chain | Denoiser, route: Route, virtual: VirtualDevice | None, **options: Any
    ) -> None:
        self.source, self.route, self._virtual = source, route, virtual
        super().__init__(source, **options)
        self.supervisor = self._supervisor

    def set_muted(self, muted: bool) -> None:
        lib.shim_monitor_set_muted(self._pipeline.monitor, muted)

    def stages(self) -> list[tuple[str, dict[str, float]]]:
        """The name and the values of each stage. There are none if it runs a bare denoiser."""
        chain = self._pipeline.processor
        if not isinstance(chain, ChainProcessor):
            return []
        return [(name, chain.values(index)) for index, (name, _) in enumerate(chain.latencies)]

    def _find_devices(self, *choices: object) -> tuple[Route, VirtualDevice | None]:
        return self.route, self._virtual

    def _start(self) -> None:
        pass


class Session:
    """Any thread may change it. Mute acts on the first direction, and all else on every one."""

    def __init__(self, directions: Sequence[Direction]) -> None:
        self.directions, self.first = directions, directions[0]
        self.mute = False
        self.on_change: Callable[[Message], None] = lambda changes: None
        """It is given a request that makes a new session like this one."""
        self._lock = threading.Lock()
        self._initial = self._settings()

    @property
    def stats(self) -> LiveStats:
        return self.first.stats

    def wait(self, seconds: float) -> None:
        """Raises the error that ended the audio, if one did."""
        for direction in self.directions:
            direction.wait(seconds / len(self.directions))

    def set_watched(self, watched: bool) -> None:
        for direction in self.directions:
            direction.supervisor.set_watched(watched)

    def state(self) -> Message:
        """docs/service.md describes it."""
        every = [direction.stats for direction in self.directions]
        first, *others = ({key: getattr(stats, key) for key in _REPORTED} for stats in every)
        return {
            "pid": os.getpid(),
            **first,
            "mute": self.mute,
            "bypass": self.first.bypass,
            "atten_limit_db": _finite(self.first.atten_limit_db),
            "chain": [
                {"name": name, "values": {key: _finite(value) for key, value in values.items()}}
                for name, values in self.first.stages()
            ],
            "speaker": next(iter(others), None),
        }

    def change(self, request: Message) -> None:
        """If a part of the request is refused, nothing changes.

        It may hold `atten_limit_db`, `bypass` and `mute`, where a switch may also be "toggle", and
        `set`, a list of pairs: a stage's name or index, and values for its parameters.
        """
        _check(request)
        with self._lock:
            before = self._settings()
            try:
                self._apply(request)
            except UsageError:
                self._apply(_difference(self._settings(), before))
                raise
            if (after := self._settings()) != before:
                self.on_change(_difference(self._initial, after))

    def _apply(self, request: Message) -> None:
        for direction in self.directions:
            if "atten_limit_db" in request:
                direction.atten_limit_db = request["atten_limit_db"]
            for stage, values in request.get("set", []):
                if not direction.stages():
                    raise UsageError("anr runs no chain; start it with --plugin or --chain")
                direction.set(stage, **values)
        bypass = _switched(self.first.bypass, request.get("bypass"))
        for direction in self.directions:
            direction.bypass = bypass
        self.mute = _switched(self.mute, request.get("mute"))
        self.first.set_muted(self.mute)

    def _settings(self) -> Message:
        settings: Message = {"bypass": self.first.bypass, "mute": self.mute}
        if stages := self.first.stages():  # The limit is one of their values.
            return settings | {"stages": [values for _, values in stages]}
        return settings | {"atten_limit_db": _finite(self.first.atten_limit_db)}


def _difference(old: Message, new: Message) -> Message:
    """The request that leads from the old settings to the new."""
    request = {key: value for key, value in new.items() if key != "stages" and value != old[key]}
    for index, values in enumerate(new.get("stages", [])):
        if changed := {k: _finite(v) for k, v in values.items() if v != old["stages"][index][k]}:
            request.setdefault("set", []).append([index, changed])
    return request


def _check(request: Message) -> None:
    with suppress(TypeError, ValueError):
        switches = all(request.get(name) in (None, True, False, "toggle") for name in _SWITCHES)
        pairs = [(type(stage), type(values)) for stage, values in request.get("set", [])]
        if switches and set(pairs) <= {(int, dict), (str, dict)}:
            return
    raise UsageError("mute and bypass are true or false, and set is a list of stages with values")


def _switched(old: bool, wish: object) -> bool:
    return old if wish is None else not old if wish == "toggle" else bool(wish)


def _finite(value: float | None) -> float | None:
    """JSON has no infinity, and None means the same: no limit."""
    return None if value == math.inf else value
