"""One generator process: paced calls on raw sockets, which cost far less than the server's side."""

import gc
import select
import socket
import time
from array import array
from collections import deque
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from anr.bench.signals import speech_like

Address = tuple[str, int, str | None]
"""A server's host, port and token."""

RATE = 16000
PERIOD = 0.02
PACKET_FRAMES = round(RATE * PERIOD)
WARM_UP = 1.0
"""Packets in these first seconds must be answered, but they are not timed."""
LAST_WAIT = 2.0
"""An answer that has not come this long after the last packet is lost."""
MAX_UNANSWERED = 250
"""A call that is this many packets behind is given up, which bounds the load."""

_ANSWER = Frame(Opcode.BINARY, bytes(2 * PACKET_FRAMES)).serialize(mask=False)
_ANSWER_HEAD = _ANSWER[: -2 * PACKET_FRAMES]


@dataclass
class Outcome:
    held: int = 0
    answered: int = 0
    turnarounds: array = field(default_factory=lambda: array("f"))
    lateness: array = field(default_factory=lambda: array("f"))
    """How many seconds too late each packet was sent."""
    cpu_seconds: float = 0.0
    problem: str = ""


class Call:
    __slots__ = ("partial", "sent_at", "socket")

    def __init__(self, host: str, port: int, token: str | None) -> None:
        self.socket = socket.create_connection((host, port), timeout=10)
        self.sent_at = deque()
        self.partial = b""
        try:
            self._shake_hands(f"[{host}]" if ":" in host else host, port, token)
        except OSError:
            self.socket.close()
            raise
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.setblocking(False)

    def _shake_hands(self, host: str, port: int, token: str | None) -> None:
        client = ClientProtocol(parse_uri(f"ws://{host}:{port}/v1/stream?rate={RATE}&format=s16le"))
        request = client.connect()
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        client.send_request(request)
        self.socket.sendall(b"".join(client.data_to_send()))
        while not any(isinstance(event, Frame) for event in client.events_received()):
            if client.handshake_exc or not (data := self.socket.recv(4096)):
                raise ConnectionError(client.handshake_exc or "the server hung up")
            client.receive_data(data)


class Generator:
    def __init__(self, address: Address, phases: list[float]) -> None:
        """Each phase is a call's offset within the period, in seconds."""
        self.outcome = Outcome()
        self._schedule = []
        self._live = {}
        self._poll = select.epoll()
        speech = np.rint(speech_like(4, RATE).ravel() * 32767).astype("<i2")
        self._packets = [
            Frame(Opcode.BINARY, packet.tobytes()).serialize(mask=True)
            for packet in speech.reshape(-1, PACKET_FRAMES)
        ]
        for phase in phases:
            try:
                call = Call(*address)
            except OSError as error:
                self.outcome.problem = f"a call could not connect: {error}"
                break
            self._schedule.append((phase, call))
            self._live[call.socket.fileno()] = call
            self._poll.register(call.socket, select.EPOLLIN)

    def run(self, start: float, rounds: int) -> Outcome:
        gc.disable()
        self._kept_from = start + WARM_UP
        time.sleep(max(0, start - time.monotonic()))
        cpu_before = time.process_time()
        for turn in range(rounds):
            self._send_round(start + turn * PERIOD, turn)
        self.outcome.cpu_seconds = time.process_time() - cpu_before
        deadline = time.monotonic() + LAST_WAIT
        while any(call.sent_at for call in self._live.values()) and time.monotonic() < deadline:
            self._receive(0.01)
        self.outcome.held = sum(not call.sent_at for call in self._live.values())
        for _, call in self._schedule:
            call.socket.close()
        return self.outcome

    def _send_round(self, begins: float, turn: int) -> None:
        packets, clock, keep_lateness = self._packets, time.monotonic, self.outcome.lateness.append
        for index, (phase, call) in enumerate(self._schedule):
            due = begins + phase
            if index % 16 == 0:
                self._receive(0)
            while (now := clock()) < due:
                self._receive(due - now)
            if call.sent_at is None:
                continue
            packet = packets[(turn + 7 * index) % len(packets)]
            try:
                whole = call.socket.send(packet) == len(packet)
            except OSError:
                whole = False
            call.sent_at.append(now)
            if now >= self._kept_from:
                keep_lateness(now - due)
            if not whole or len(call.sent_at) > MAX_UNANSWERED:
                self._drop(call, "the server fell too far behind on a call, or dropped it")

    def _receive(self, timeout: float) -> None:
        outcome, size = self.outcome, len(_ANSWER)
        for descriptor, _ in self._poll.poll(timeout):
            call = self._live[descriptor]
            try:
                data = call.socket.recv(65536)
            except OSError:
                data = b""
            if not data:
                self._drop(call, "the server hung up on a call")
                continue
            now, data = time.monotonic(), call.partial + data
            while len(data) >= size and data.startswith(_ANSWER_HEAD) and call.sent_at:
                data = data[size:]
                outcome.answered += 1
                if (sent_at := call.sent_at.popleft()) >= self._kept_from:
                    outcome.turnarounds.append(now - sent_at)
            call.partial = data
            if not _ANSWER_HEAD.startswith(data[: len(_ANSWER_HEAD)]):
                self._drop(call, f"the server sent {data[:125]!r} in place of an answer")

    def _drop(self, call: Call, problem: str) -> None:
        self.outcome.problem = self.outcome.problem or problem
        del self._live[call.socket.fileno()]
        self._poll.unregister(call.socket)
        call.socket.close()
        call.sent_at = None


def generate(pipe: Connection, address: Address, phases: list[float], rounds: int) -> None:
    """Open the calls and say so, wait for the start time, and send back the outcome."""
    generator = Generator(address, phases)
    pipe.send(None)
    pipe.send(generator.run(pipe.recv(), rounds))
