"""The sound server's devices and streams at one moment, and which of them feed which."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Self

from anr.live import pulse
from anr.live.pulse import Entry, Kind

Node = tuple[Kind, str]
"""A device's kind and name."""

KINDS: tuple[Kind, ...] = ("source", "sink")
_STREAMS = {"source": "Source Output", "sink": "Sink Input"}


class Graph:
    def __init__(self, objects: dict[str, list[Entry]], info: Entry) -> None:
        self._objects, self._info = objects, info

    @classmethod
    def read(cls) -> Self:
        return cls(pulse.objects(), pulse.info())

    @property
    def is_pipewire(self) -> bool:
        return "PipeWire" in self._info.get("Server Name", "")

    def default(self, kind: Kind) -> str | None:
        return self._info.get(f"Default {kind.title()}")

    def devices(self, kind: Kind) -> dict[str, Entry]:
        """By name."""
        return {found["Name"]: found for found in self._objects.get(kind.title(), [])}

    def streams(self, kind: Kind, name: str) -> list[Entry]:
        """Those that record from a source, or play into a sink."""
        index = self.devices(kind).get(name, {}).get("#", "")
        return [s for s in self._objects.get(_STREAMS[kind], []) if s.get(kind.title()) == index]

    def fed_by(self, *nodes: Node) -> set[Node]:
        """Those devices, and all that they reach through monitors, filters and loopbacks."""
        reached, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in reached:
                reached.add(node)
                waiting += self._next[node]
        return reached

    @cached_property
    def _next(self) -> defaultdict[Node, list[Node]]:
        following: defaultdict[Node, list[Node]] = defaultdict(list)
        for feeding, fed in self._connections():
            for node in feeding:
                following[node] += fed
        return following

    def _connections(self) -> Iterator[tuple[list[Node], list[Node]]]:
        """Pairs of devices that feed, and the devices that they feed."""
        own: defaultdict[tuple[str, Kind], list[Node]] = defaultdict(list)
        used: defaultdict[tuple[str, Kind], list[Node]] = defaultdict(list)
        filters = set()
        for kind in KINDS:
            for name, device in self.devices(kind).items():
                if is_monitor(device):
                    yield [("sink", device["Monitor of Sink"])], [(kind, name)]
                else:
                    own[_owner(device), kind].append((kind, name))
                    filters.add(device.get("node.link-group", ""))
                for stream in self.streams(kind, name):
                    used[_filter_of(stream), kind].append((kind, name))
        for group in (filters | {group for group, _ in used}) - {""}:
            sources, sinks = own[group, "source"], own[group, "sink"]
            recorded, played = used[group, "source"], used[group, "sink"]
            if sources and sinks and (recorded or played):  # An echo canceller has two paths.
                yield recorded, sources
                yield sinks, played
            else:
                yield recorded + sinks, sources + played


def is_monitor(source: Entry) -> bool:
    return source.get("Monitor of Sink", "n/a") != "n/a"


def channels_and_rate(device: Entry) -> tuple[int, int]:
    _, channels, rate = device["Sample Specification"].split()
    return int(channels.removesuffix("ch")), int(rate.removesuffix("Hz"))


def _owner(entry: Entry) -> str:
    return entry.get("node.link-group") or entry.get("Owner Module", "").replace("n/a", "")


def _filter_of(stream: Entry) -> str:
    """What the parts of one filter have in common. It is empty for an ordinary program's stream."""
    if "anr.route" in stream:
        return stream["anr.route"]
    return _owner(stream) if stream.get("Client") == "n/a" or "node.link-group" in stream else ""


class Watch:
    """Keeps a graph up to date. For one thread, which `wake` is to wake after each change."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._subscription: pulse.Subscription | None = None
        self.latest: Graph | None = None
        """None if the server could not be asked."""
        self._changed = True

    def graph(self) -> Graph:
        """It asks the server only if something has changed."""
        if self._subscription and self._subscription.ended:
            self.close()
        self._subscription = self._subscription or pulse.Subscription(self._on_change)
        if self._changed or not self.latest or not self._subscription.confirmed:
            self._changed, self.latest = False, None
            self.latest = Graph.read()
        return self.latest

    def forget(self) -> None:
        """For a change that the caller made, whose event may not have come yet."""
        self._changed = True

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._subscription = self.latest = None

    def _on_change(self) -> None:
        self._changed = True
        self._wake()
