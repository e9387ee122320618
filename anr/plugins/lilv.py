"""Reads LV2 bundles through liblilv. It runs in a short-lived process, so it frees nothing."""

import ctypes
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from anr.errors import PluginError
from anr.system import libraries

CORE = "http://lv2plug.in/ns/lv2core#"

_MINIMUM_SIZE = "http://lv2plug.in/ns/ext/resize-port#minimumSize"
_TEXT, _BOOL, _INDEX = ctypes.c_char_p, ctypes.c_bool, ctypes.c_uint32
_NOT_POINTERS = {
    "file_uri_parse": _TEXT,
    "node_as_string": _TEXT,
    "node_as_float": ctypes.c_float,
    "plugin_get_num_ports": _INDEX,
    "plugin_verify": _BOOL,
    "plugins_is_end": _BOOL,
    "nodes_is_end": _BOOL,
    "scale_points_is_end": _BOOL,
}
"""The return types of those functions of lilv that do not return an opaque pointer."""


class _Pointer(ctypes.c_void_p):
    """ctypes turns a plain c_void_p into an int, and would pass that on cut to 32 bits."""


@dataclass(frozen=True)
class Port:
    symbol: str
    name: str
    classes: list[str]
    properties: list[str]
    range: tuple[float, float, float]
    """The default, the minimum and the maximum, with NaN for those that are not stated."""
    scale_points: dict[str, float]
    reports_latency: bool
    least_bytes: float


class Plugin:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def name(self) -> str:
        return _text(self._get("name"))

    def author(self) -> str:
        return _text(self._get("author_name"))

    def library(self) -> str:
        return _path(self._get("library_uri"))

    def bundle(self) -> str:
        return os.path.join(_path(self._get("bundle_uri")), "")

    def required_features(self) -> list[str]:
        return [_text(node) for node in _items("nodes", self._get("required_features"))]

    def is_hard_real_time(self) -> bool:
        """Some plugins, such as the SWH set, still declare this in the words of an LV2 draft."""
        claims = [
            *_items("nodes", self._get("supported_features")),
            *_items("nodes", self._get("value", _uri(f"{CORE}pluginProperty"))),
        ]
        return any(_text(c) in (f"{CORE}hardRTCapable", f"{CORE}hardRtCapable") for c in claims)

    def ports(self) -> list[Port]:
        if not _call("plugin_verify", self._handle):
            raise PluginError("its bundle's description is incomplete or cannot be read")
        indices = range(self._get("num_ports"))
        return [self._port(self._get("port_by_index", _INDEX(index))) for index in indices]

    def _get(self, what: str, *arguments: object) -> Any:
        return _call(f"plugin_get_{what}", self._handle, *arguments)

    def _port(self, port: Any) -> Port:
        def get(what: str, *arguments: object) -> Any:
            return _call(f"port_get_{what}", self._handle, port, *arguments)

        def values(predicate: str) -> Iterator[Any]:
            return _items("nodes", get("value", _uri(predicate)))

        def number(predicate: str, otherwise: float = math.nan) -> float:
            return next((_call("node_as_float", node) for node in values(predicate)), otherwise)

        properties = [_text(node) for node in _items("nodes", get("properties"))]
        return Port(
            _text(get("symbol")),
            _text(get("name")),
            [_text(node) for node in _items("nodes", get("classes"))],
            properties,
            (number(f"{CORE}default"), number(f"{CORE}minimum"), number(f"{CORE}maximum")),
            {
                _text(_call("scale_point_get_label", point)): _call(
                    "node_as_float", _call("scale_point_get_value", point)
                )
                for point in _items("scale_points", get("scale_points"))
            },
            f"{CORE}reportsLatency" in properties
            or f"{CORE}latency" in map(_text, values(f"{CORE}designation")),
            number(_MINIMUM_SIZE, 0),
        )


@cache
def plugins() -> dict[str, Plugin]:
    """All plugins by their URI, from the folders of LV2_PATH or else the usual ones."""
    _call("world_load_all", _world())
    found = _items("plugins", _call("world_get_all_plugins", _world()))
    return {_text(_call("plugin_get_uri", handle)): Plugin(handle) for handle in found}


@cache
def _library() -> ctypes.CDLL:
    with suppress(OSError):
        return libraries.load("liblilv-0.so.0", "lilv-0")
    raise PluginError("lilv is not installed (on Debian and Ubuntu: apt install liblilv-0-0)")


@cache
def _world() -> Any:
    return _call("world_new")


@cache
def _uri(text: str) -> Any:
    return _call("new_uri", _world(), text.encode())


@cache
def _function(name: str) -> Any:
    function = getattr(_library(), f"lilv_{name}")
    function.restype = _NOT_POINTERS.get(name, _Pointer)
    return function


def _call(name: str, *arguments: object) -> Any:
    return _function(name)(*arguments)


def _items(kind: str, collection: Any) -> Iterator[Any]:
    if collection:
        cursor = _call(f"{kind}_begin", collection)
        while not _call(f"{kind}_is_end", collection, cursor):
            yield _call(f"{kind}_get", collection, cursor)
            cursor = _call(f"{kind}_next", collection, cursor)


def _text(node: Any) -> str:
    return str(_call("node_as_string", node), "utf-8", "replace") if node else ""


def _path(node: Any) -> str:
    path = _call("file_uri_parse", _text(node).encode(), None) if node else None
    if not path:
        raise PluginError("its bundle names no library on this machine")
    return os.fsdecode(path)
