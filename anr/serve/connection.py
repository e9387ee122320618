"""One WebSocket: its messages go through a native call in order, within the limits.

What runs for every packet is kept short and flat, as it decides how many calls a core holds.
"""

import asyncio
import sys
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from time import monotonic
from typing import Any

from aiohttp import WSCloseCode, WSMsgType, web

from anr import native
from anr.errors import UsageError
from anr.native import ffi, lib
from anr.processing.options import StreamOptions
from anr.processing.processor import Format
from anr.serve import protocol
from anr.serve.link import Tasks
from anr.serve.scheduler import Scheduler
from anr.serve.tally import TURNAROUND_BOUNDS

CLOSING_SECONDS = 5.0
"""A client has this long to read why it was refused."""
_LINGER_SECONDS = 0.5
_PING_SECONDS = 0.001
"""Pings join no queue, so this pause is what bounds a flood of them."""
_MESSAGES_A_TURN = 16
_MAX_REASON_BYTES = 123

_BINARY = WSMsgType.BINARY
_OK, _PENDING = lib.SHIM_OK, lib.SHIM_PENDING
_start_call, _resume_call = lib.shim_call_start, lib.shim_call_resume
_BYTES = ffi.typeof("uint8_t[]")

_Command = tuple[str, StreamOptions]


class _Socket(web.WebSocketResponse):
    """Closing sends a frame, always with a reason, and leaves the connection open.

    To hang up on a client that is still sending would reset the connection, and the reason could
    be lost with it.
    """

    def __init__(self, max_message_bytes: int) -> None:
        super().__init__(
            autoclose=False,
            autoping=False,
            compress=False,
            max_msg_size=max_message_bytes + 1,
            writer_limit=sys.maxsize,  # Sending never waits; unread answers count as queued.
        )
        self._said_goodbye = False
        self._reasons: dict[int, str] = {
            WSCloseCode.MESSAGE_TOO_BIG: f"messages are limited to {max_message_bytes} bytes",
            WSCloseCode.PROTOCOL_ERROR: "a frame breaks the WebSocket protocol",
            WSCloseCode.INVALID_TEXT: "a text message is not UTF-8",
        }

    async def close(
        self, *, code: int = WSCloseCode.OK, message: bytes = b"", drain: bool = True
    ) -> bool:
        if self._said_goodbye:
            return False
        self._said_goodbye = True
        reason = (message or self._reasons.get(code, "").encode())[:_MAX_REASON_BYTES]
        with suppress(ConnectionError):
            await self.send_frame(code.to_bytes(2) + reason, WSMsgType.CLOSE)
        return True


class Connection:
    _transport: asyncio.Transport

    def __init__(
        self, scheduler: Scheduler, wire: protocol.WireFormat, options: StreamOptions
    ) -> None:
        options.check_post_filter(scheduler.has_post_filter)
        self.wire = wire
        self.socket = _Socket(scheduler.limits.max_message_bytes)
        self.lanes: list[int] = []
        self._scheduler = scheduler
        self._options = options
        self._frame_bytes = wire.frame_bytes
        self._block_bytes = wire.frame_bytes * wire.block_size
        self._bytes_a_second = wire.frame_bytes * wire.rate
        self._max_queued_bytes = scheduler.limits.max_queued_seconds * self._bytes_a_second
        self._least_charge = self._bytes_a_second // 1000  # So empty messages fill the queue too.

        self._call: native.Pointer = None
        self._release: Callable[[], None] | None = None
        self._queue: deque[tuple[bytes | _Command, int, float]] = deque()
        """Each message, the bytes it counts for, and when it came. The first is in hand."""
        self._queued_bytes = 0
        self._audio = bytearray()
        self._done = False
        self._active_at = monotonic()
        self._leaving = False
        self._goodbye: tuple[int, str] | None = None
        self._tasks = Tasks()

    async def serve(
        self, request: web.BaseRequest, lanes: list[int], release: Callable[[], None]
    ) -> None:
        """Calls `release` as soon as the lanes are no longer needed."""
        self.lanes = lanes
        try:
            # The filters for an unusual rate take milliseconds to design.
            call = await asyncio.to_thread(self._create_call)
            await self.socket.prepare(request)
            if request.transport is None:
                raise ConnectionResetError
        except BaseException:
            release()
            raise
        self._transport, self._call, self._release = request.transport, call, release
        try:
            self._apply(self._options)
            await self.socket.send_json(self._greeting())
            if self._goodbye:
                self._end(*self._goodbye)
            await self._read()
        except ConnectionError:
            pass
        finally:
            self._let_go()
            if self._transport.get_write_buffer_size():
                asyncio.get_running_loop().call_later(CLOSING_SECONDS, self._transport.abort)

    def refuse(self, reason: str, code: int, message: str) -> None:
        """End the call now. `reason` is the label under which that is counted."""
        if self._goodbye is None:
            self._scheduler.tally.refuse(reason)
            self._end(code, message)

    def leave(self) -> None:
        """Answer what has come, take no more, and close."""
        self._leaving = True
        if not self._queue and self._goodbye is None:
            self._end(WSCloseCode.GOING_AWAY, "the server is shutting down")

    def end_if_idle(self) -> None:
        limit = self._scheduler.limits.idle_timeout_seconds
        if not self._queue and monotonic() - self._active_at > limit:
            self.refuse(
                "idle", WSCloseCode.POLICY_VIOLATION, f"idle: no message came for {limit:g} s"
            )

    def is_ready(self) -> bool:
        return self._done or _resume_call(self._call) == _OK

    async def advance(self) -> None:
        message, charge, came_at = self._queue.popleft()
        self._queued_bytes -= charge
        self._active_at = now = monotonic()
        try:
            if not isinstance(message, tuple):
                await self.socket.send_frame(self._audio, _BINARY)  # type: ignore[arg-type]
                tally = self._scheduler.tally
                tally.audio_seconds += len(message) / self._bytes_a_second
                tally.turnaround_seconds += now - came_at
                tally.turnarounds[bisect_left(TURNAROUND_BOUNDS, now - came_at)] += 1
            else:
                await self._obey(*message)
        except ConnectionError:
            self._let_go()
        if self._queue:
            self._start()
        else:
            self._scheduler.busy.discard(self)
            if self._leaving:
                self.leave()

    async def _read(self) -> None:
        receive, count = self.socket.receive, 0
        while True:
            kind, data, _ = await receive()
            now = monotonic()
            if kind is _BINARY:
                self._take_audio(data, now)
            elif not await self._take_other(kind, data, now):
                return
            # receive() does not suspend while messages are waiting, so a flood must be made to.
            count += 1
            if count % _MESSAGES_A_TURN == 0:
                await asyncio.sleep(0)

    def _take_audio(self, audio: bytes, now: float) -> None:
        size = len(audio)
        if size % self._block_bytes:
            unit = "frames" if self.wire.block_size == 1 else "blocks"
            self._refuse_message(
                f"a message of {size} bytes is no whole number of {self._block_bytes}-byte {unit}"
            )
        else:
            self._enqueue(audio, size, now)

    async def _take_other(self, kind: WSMsgType, data: Any, now: float) -> bool:
        """False if there is no more to read."""
        if kind is WSMsgType.TEXT:
            self._take_command(data, now)
        elif kind in (WSMsgType.PING, WSMsgType.PONG):
            if kind is WSMsgType.PING and self._call and self._has_room():
                await self.socket.pong(data)
            await asyncio.sleep(_PING_SECONDS)
        elif kind is WSMsgType.ERROR:
            too_big = getattr(data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG
            self._scheduler.tally.refuse("message_size" if too_big else "bad_message")
            self._let_go()
            await asyncio.sleep(_LINGER_SECONDS)
        return kind in (WSMsgType.TEXT, WSMsgType.PING, WSMsgType.PONG)

    def _take_command(self, text: str, now: float) -> None:
        try:
            kind, options = protocol.parse_command(text, self._options)
            options.check_post_filter(self._scheduler.has_post_filter)
        except UsageError as error:
            self._refuse_message(str(error))
        else:
            self._options = options
            self._enqueue((kind, options), self._tail_bytes if kind == "flush" else 0, now)

    def _enqueue(self, message: bytes | _Command, size: int, now: float) -> None:
        if self._call is None or self._leaving:
            return
        charge = size if size > self._least_charge else self._least_charge
        self._queued_bytes += charge
        if self._has_room():
            self._queue.append((message, charge, now))
            if len(self._queue) == 1:
                self._scheduler.busy.add(self)
                self._start()

    def _has_room(self) -> bool:
        """Ends the call if the answer is no."""
        if self._queued_bytes + self._transport.get_write_buffer_size() <= self._max_queued_bytes:
            return True
        self.refuse(
            "queue",
            WSCloseCode.POLICY_VIOLATION,
            f"over the limit of {self._scheduler.limits.max_queued_seconds:g} s of queued audio; "
            "send more slowly, and read the answers",
        )
        return False

    def _start(self) -> None:
        message = self._queue[0][0]
        if isinstance(message, tuple):
            message = self.wire.silence(self._latency if message[0] == "flush" else 0)
        self._audio = audio = bytearray(message)
        status = _start_call(
            self._call, ffi.from_buffer(_BYTES, audio), len(audio) // self._frame_bytes
        )
        self._done = status == _OK
        if self._done:
            self._scheduler.wake.set()
        elif status != _PENDING:
            self._refuse_message(f"samples must be finite and within {lib.SHIM_MAX_SAMPLE} of zero")

    async def _obey(self, kind: str, options: StreamOptions) -> None:
        if kind == "set":
            self._apply(options)
            return
        lib.shim_call_reset(self._call)
        if kind == "flush":
            await self.socket.send_bytes(bytes(self._audio[: self._tail_bytes]))

    def _apply(self, options: StreamOptions) -> None:
        lib.shim_call_set(self._call, options.dry, options.post_filter_strength)

    def _create_call(self) -> native.Pointer:
        wire, scheduler = self.wire, self._scheduler
        piece = protocol.lane_frames(wire.rate) // wire.block_size * wire.block_size
        audio_format = Format(wire.rate, wire.channels, wire.block_size, piece).to_native()
        switches = ffi.new("shim_path_options *", self._options.switches)
        call = native.created(
            lib.shim_call_create(
                scheduler.exchange.handle, self.lanes, audio_format, wire.encoding.code, switches
            )
        )
        self._latency: int = lib.shim_call_latency(call)
        self._tail_bytes = self._latency * self._frame_bytes
        return ffi.gc(call, lib.shim_call_destroy)

    def _greeting(self) -> dict[str, object]:
        return {
            "type": "ready",
            "latency": self._latency,
            **asdict(self.wire),
            **asdict(self._scheduler.limits),
        }

    def _refuse_message(self, message: str) -> None:
        self.refuse("bad_message", WSCloseCode.INVALID_TEXT, message)

    def _end(self, code: int, message: str) -> None:
        self._goodbye = code, message
        if self._call is not None:  # Or else serve() has yet to greet the client, or it is gone.
            self._let_go()
            reason = message.encode("ascii", "backslashreplace")
            self._tasks.start(self.socket.close(code=code, message=reason))
            asyncio.get_running_loop().call_later(CLOSING_SECONDS, self._transport.abort)

    def _let_go(self) -> None:
        self._call = None
        self._queue.clear()
        self._scheduler.busy.discard(self)
        if self._release:
            self._release()
            self._release = None
