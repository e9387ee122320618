"""A client's side of the protocol with no I/O: what to send for each call, and what comes of it."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlencode

import numpy as np

from anr import native
from anr.errors import UsageError
from anr.native import ffi, lib
from anr.processing import samples
from anr.processing.options import StreamOptions
from anr.processing.samples import Samples
from anr.serve import protocol

_Message = tuple[str | bytes, int | None]
"""Each message comes with the size of its answer, if it has one."""


@dataclass(frozen=True)
class Turn:
    messages: list[_Message]
    result: Callable[[bytes], Samples]
    """Makes the call's result from the answers, joined."""


class Conversation:
    def __init__(
        self, server: str, wire: protocol.WireFormat, options: StreamOptions, token: str | None
    ) -> None:
        self.server, self.wire, self.options = server, wire, options
        # A switch is named only if it is set, since an older server refuses what it does not know.
        usual = StreamOptions().switches
        switches = {k: str(on).lower() for k, on in options.switches.items() if on != usual[k]}
        self.url = f"{self.server}{protocol.PATH}?{urlencode(asdict(wire) | switches)}"
        self.headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        self._sent_options = replace(options, atten_limit_db=None, post_filter=False)
        self._latency = self._message_bytes = 0
        self._empty: Samples = np.empty(0 if wire.channels == 1 else (0, wire.channels), np.float32)

    @property
    def latency(self) -> int:
        self._check_greeted()
        return self._latency

    def hear_greeting(self, greeting: Mapping[str, Any]) -> None:
        block_bytes = self.wire.frame_bytes * self.wire.block_size
        seconds = min(1.0, greeting["max_queued_seconds"] / 2)
        most = min(greeting["max_message_bytes"], seconds * self.wire.rate * self.wire.frame_bytes)
        self._message_bytes = max(1, int(most // block_bytes)) * block_bytes
        self._latency = int(greeting["latency"])

    def process(self, block: Samples) -> Turn:
        block = samples.checked_block(block, self.wire.channels, self.wire.block_size)
        return self._turn(block, [], len(block))

    def flush(self, block: Samples | None) -> Turn:
        block = samples.checked_block(self._empty if block is None else block, self.wire.channels)
        tail = (protocol.command("flush"), self.latency * self.wire.frame_bytes)
        return self._turn(block, [tail], len(block) + self.latency)

    def reset(self) -> Turn:
        return self._turn(self._empty, [(protocol.command("reset"), None)], 0)

    def _check_greeted(self) -> None:
        if not self._message_bytes:
            raise UsageError("the stream is not connected yet; await it, or use async with")

    def _turn(self, block: Samples, after: list[_Message], frames: int) -> Turn:
        self._check_greeted()
        audio = self._encoded(block)
        size = self._message_bytes
        pieces = [audio[start : start + size] for start in range(0, len(audio), size)]
        empty = self._empty = np.empty((0, *block.shape[1:]), block.dtype)
        return Turn(
            [*self._new_settings(), *((piece, len(piece)) for piece in pieces), *after],
            lambda answer: self._decoded(answer, frames, empty),
        )

    def _new_settings(self) -> list[_Message]:
        options, before = self.options, self._sent_options
        if options == before:
            return []
        self._sent_options = options
        limit = float(options.atten_limit_db or 0) if options.dry else None
        settings = {"atten_limit_db": limit, "post_filter": options.post_filter_strength}
        return [(protocol.command("set", **settings), None)]

    def _encoded(self, block: Samples) -> bytes:
        """The audio is filled up to whole blocks with silence."""
        audio = samples.to_float(block)
        samples.refuse_bad_samples(audio, " of the block")
        wire = bytearray(self.wire.silence(len(block)))
        lib.shim_encode(
            self.wire.encoding.code, native.floats(audio), ffi.from_buffer(wire), audio.size
        )
        return bytes(wire)

    def _decoded(self, answer: bytes, frames: int, like: Samples) -> Samples:
        audio = np.empty((frames, *like.shape[1:]), np.float32)
        lib.shim_decode(self.wire.encoding.code, answer, native.floats(audio), audio.size)
        return samples.from_float(audio, like.dtype)
