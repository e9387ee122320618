"""Version 1 of the protocol, as both ends see it. docs/serve.md describes it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from anr.errors import UsageError
from anr.native import lib
from anr.processing.options import SWITCHES, StreamOptions, whole_number

PATH = "/v1/stream"
DEFAULT_PORT = 8765
MIN_RATE, MAX_RATE = 8_000, 192_000
MAX_CHANNELS = 8
MAX_TEXT_LENGTH = 1024
SETTINGS = ("atten_limit_db", "post_filter")
"""The stream options that a `set` message can change."""
OPTIONS = (*SETTINGS, *SWITCHES)


@dataclass(frozen=True)
class Encoding:
    code: int
    silence: bytes
    """The bytes of one silent sample."""


ENCODINGS = {
    "s16le": Encoding(lib.SHIM_S16LE, bytes(2)),
    "f32le": Encoding(lib.SHIM_F32LE, bytes(4)),
    "mulaw": Encoding(lib.SHIM_MULAW, b"\xff"),
}


@dataclass(frozen=True)
class WireFormat:
    """The fields are named as in a request's query."""

    rate: int
    channels: int
    format: str
    block_size: int

    @classmethod
    def checked(
        cls, rate: object, channels: object, format: object, block_size: object
    ) -> "WireFormat":
        if not isinstance(format, str) or (format := format.lower()) not in ENCODINGS:
            raise UsageError(f"format must be one of {', '.join(ENCODINGS)}, not {format!r}")
        rate = whole_number("rate", rate, MIN_RATE, MAX_RATE)
        channels = whole_number("channels", channels, 1, MAX_CHANNELS)
        block_size = whole_number("block_size", block_size, 1, lane_frames(rate))
        return cls(rate, channels, format, block_size)

    @property
    def encoding(self) -> Encoding:
        return ENCODINGS[self.format]

    @property
    def frame_bytes(self) -> int:
        return self.channels * len(self.encoding.silence)

    def silence(self, frames: int) -> bytes:
        """That many frames, rounded up to whole blocks."""
        return self.encoding.silence * (self.channels * (frames + -frames % self.block_size))


def lane_frames(rate: int) -> int:
    """The most frames that go to a pool at once."""
    return int(rate * lib.SHIM_LANE_MS // 1000)


def parse_query(query: Iterable[tuple[str, str]]) -> tuple[WireFormat, StreamOptions]:
    wire = {"rate": None, "channels": 1, "format": "s16le", "block_size": 1}
    given: dict[str, Any] = {}
    for name, text in query:
        if name not in (*wire, *OPTIONS, "token"):
            raise UsageError(
                f"unknown parameter {name!r}; there are {', '.join((*wire, *OPTIONS))}"
            )
        if name in given:
            raise UsageError(f"{name} is given twice")
        given[name] = _value(text)
    if "rate" not in given:
        raise UsageError(f"the sample rate is missing; ask for {PATH}?rate=16000, for example")
    return (
        WireFormat.checked(**{name: given.get(name, usual) for name, usual in wire.items()}),
        StreamOptions(**{name: given[name] for name in OPTIONS if name in given}),
    )


def parse_command(text: str, options: StreamOptions) -> tuple[str, StreamOptions]:
    """A text message's type, and the stream's options after it."""
    fields = None
    if len(text) <= MAX_TEXT_LENGTH:
        with suppress(ValueError, RecursionError):
            fields = json.loads(text, parse_int=float)
    if not isinstance(fields, dict):
        raise UsageError(f"text must be a JSON object of at most {MAX_TEXT_LENGTH} characters")
    kind = str(fields.pop("type", None)).lower()
    if kind not in ("set", "flush", "reset"):
        raise UsageError('the "type" of a text message must be "set", "flush" or "reset"')
    if kind == "set" and (fixed := fields.keys() & SWITCHES):
        raise UsageError(f"{min(fixed)} cannot change while a stream runs; give it in the query")
    if unknown := fields.keys() - (SETTINGS if kind == "set" else ()):
        raise UsageError(f"a {kind} message has no field {min(unknown)!r}")
    return kind, replace(options, **fields)


def command(kind: str, **fields: float | None) -> str:
    return json.dumps({"type": kind, **fields})


def _value(text: str) -> object:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text)
    except ValueError:
        return text
