"""LV2 plugins: `lv2:URI`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

from anr import native
from anr.errors import PluginError, UsageError
from anr.native import lib
from anr.plugins import lilv, scan
from anr.plugins.lilv import CORE
from anr.plugins.parameter import Parameter, distinct_names, slug
from anr.plugins.ports import Control, KindWithPorts
from anr.plugins.scan import Broken

_EXTENSIONS = "http://lv2plug.in/ns/ext/"
_EVENT_BYTES = lib.SHIM_EVENT_PORT_BYTES
_ALWAYS_MET = [f"{CORE}{name}" for name in ("isLive", "inPlaceBroken", "hardRTCapable")]
"""anr meets these features without any code, as it runs audio in order, in separate buffers."""


@dataclass
class Lv2(KindWithPorts):
    standard = "lv2"

    uri: str
    bundle: str
    controls: Sequence[tuple[Control, bool]]
    """Each control, and whether its bounds are multiples of the sample rate."""

    def parameters_at(self, sample_rate: int) -> Sequence[Parameter]:
        return [
            (_scaled(control, sample_rate) if relative else control).parameter()
            for control, relative in self.controls
        ]

    def _create(self, audio_format: native.Pointer, wiring: native.Pointer) -> native.Pointer:
        library, bundle = os.fsencode(self.library), os.fsencode(self.bundle)
        return lib.shim_lv2_create(library, self.uri.encode(), bundle, audio_format, wiring)


def _scaled(control: Control, rate: int) -> Control:
    # The standard scales the bounds alone, but many plugins state the default in the same way.
    relative_default = control.minimum <= control.default <= control.maximum
    return replace(
        control,
        default=control.default * (rate if relative_default else 1),
        minimum=control.minimum * rate,
        maximum=control.maximum * rate,
    )


def installed() -> Iterator[Lv2 | Broken]:
    return scan.each(read_plugin, _uris())


def find(uri: str, folder: Path) -> Lv2:
    (found,) = scan.each(read_plugin, [uri], lambda _: os.environ.get("LV2_PATH"))
    if not isinstance(found, Broken):
        return found
    if uri in (uris := _uris()):
        raise PluginError(f"lv2:{uri} cannot be loaded: {found.reason}")
    raise UsageError(
        f"there is no LV2 plugin {uri!r} (LV2_PATH sets the folders); "
        + scan.alternatives(uri, uris, [])
    )


def _uris() -> list[str]:
    (found,) = scan.each(read_uris, ["the LV2 folders"])
    if isinstance(found, Broken):
        raise PluginError(f"LV2 plugins cannot be found: {found.reason}")
    return found


def read_uris(_: str) -> list[str]:
    return list(lilv.plugins())


def read_plugin(uri: str) -> Lv2:
    """This loads the plugin's library, so it must run in the child process of a scan."""
    if uri not in lilv.plugins():
        raise PluginError("it is not installed")
    plugin = lilv.plugins()[uri]
    ports, library = plugin.ports(), plugin.library()
    if lib.shim_lv2_try_loading(os.fsencode(library), uri.encode()) != lib.SHIM_OK:
        raise PluginError(native.last_error())

    offered = map(native.text, takewhile(bool, map(lib.shim_lv2_feature, count())))
    unmet = sorted(set(plugin.required_features()) - {*offered, *_ALWAYS_MET})
    roles = [_role(port) for port in ports]
    unmet += [
        f"its port {port.symbol}"
        for port, role in zip(ports, roles, strict=True)
        if role == lib.SHIM_PORT_UNCONNECTED and f"{CORE}connectionOptional" not in port.properties
    ]
    obstacle = f"anr has no support for {', '.join(unmet)}" if unmet else ""
    inputs = [
        port for port, role in zip(ports, roles, strict=True) if role == lib.SHIM_PORT_CONTROL
    ]
    names = distinct_names(port.symbol for port in inputs)
    controls = [
        (_control(name, port), f"{CORE}sampleRate" in port.properties)
        for name, port in zip(names, inputs, strict=True)
    ]
    described = (f"lv2:{uri}", plugin.name(), plugin.author(), library)
    return Lv2(
        *described, roles, plugin.is_hard_real_time(), obstacle, uri, plugin.bundle(), controls
    )


def _role(port: lilv.Port) -> int:
    incoming = f"{CORE}InputPort" in port.classes
    name = "UNCONNECTED"
    if f"{CORE}AudioPort" in port.classes:
        name = "AUDIO_IN" if incoming else "AUDIO_OUT"
    elif f"{CORE}ControlPort" in port.classes:
        name = "CONTROL" if incoming else "LATENCY" if port.reports_latency else "METER"
    elif f"{CORE}CVPort" in port.classes:
        name = "SIGNAL"
    elif f"{_EXTENSIONS}atom#AtomPort" in port.classes and port.least_bytes <= _EVENT_BYTES:
        name = "EVENTS_IN" if incoming else "EVENTS_OUT"
    return int(getattr(lib, f"SHIM_PORT_{name}"))


def _control(name: str, port: lilv.Port) -> Control:
    listed = f"{CORE}enumeration" in port.properties
    whole = all(value % 1 == 0 for value in port.scale_points.values())
    return Control(
        name,
        port.name,
        *port.range,
        integer=f"{CORE}integer" in port.properties or (listed and whole),
        toggled=f"{CORE}toggled" in port.properties,
        words={
            slug(label): value
            for label, value in port.scale_points.items()
            if slug(label)[:1].isalpha()  # The label "12" must not hide the number 12.
        },
    )
