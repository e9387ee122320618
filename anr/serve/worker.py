"""A worker process: HTTP and WebSocket for the connections that the main process hands it."""

import asyncio
import gc
import json
import logging
import signal
import socket
import sys
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

import uvloop
from aiohttp import WSCloseCode, web
from aiohttp.http import HttpProcessingError

from anr.errors import UsageError
from anr.serve import protocol
from anr.serve.connection import Connection
from anr.serve.exchange import Exchange
from anr.serve.fair_reader import FairReader
from anr.serve.link import Link, Tasks
from anr.serve.scheduler import Scheduler
from anr.serve.settings import Access, Limits
from anr.serve.tally import Tally

REQUEST_SECONDS = 10.0
"""A connection that has not asked for a stream within this time is dropped."""
MAX_PENDING = 1024
"""With more than this many such connections, the oldest is dropped."""
_SEND_BUFFER_BYTES = 1 << 16
"""Left to itself, the kernel would hide minutes of unread answers from the limit on the queue."""
_METRICS_TYPE = "text/plain; version=0.0.4"


class Worker:
    def __init__(
        self, link: Link, handover: socket.socket, access: Access, scheduler: Scheduler
    ) -> None:
        self._link, self._handover, self._access, self._scheduler = (
            link,
            handover,
            access,
            scheduler,
        )
        self._tls = access.tls_context()
        self._tasks = Tasks()
        self._pending: dict[web.RequestHandler, asyncio.TimerHandle] = {}
        self._connections: set[Connection] = set()
        self._http = web.Server(self._respond, access_log=None)

    async def run(self) -> None:
        """Run until the link closes. If a vital task fails, the process ends and is replaced."""
        async with asyncio.TaskGroup() as group:
            vital = [
                group.create_task(self._scheduler.run()),
                group.create_task(self._end_idle_calls()),
            ]
            self._handover.setblocking(False)
            asyncio.get_running_loop().add_reader(self._handover, self._take_connection)
            self._link.tell("ready")
            await self._link.serve(
                {"take_tally": self._take_tally, "evict": self._evict, "leave": self._leave}
            )
            for task in vital:
                task.cancel()

    def _take_tally(self) -> dict[str, object]:
        tally, self._scheduler.tally = self._scheduler.tally, Tally()
        return asdict(tally)

    def _evict(self, lanes: list[int]) -> None:
        stranded = set(lanes)
        for connection in self._connections:
            if stranded.intersection(connection.lanes):
                connection.refuse(
                    "pool_failed",
                    WSCloseCode.TRY_AGAIN_LATER,
                    "a device failed, and the others have no room for this stream",
                )

    async def _leave(self) -> None:
        for connection in self._connections:
            connection.leave()
        while self._connections:
            await asyncio.sleep(0.01)

    async def _end_idle_calls(self) -> None:
        while True:
            await asyncio.sleep(min(1.0, self._scheduler.limits.idle_timeout_seconds / 4))
            for connection in self._connections:
                connection.end_if_idle()

    def _take_connection(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._handover, 1, 1)
        if not message:
            asyncio.get_running_loop().remove_reader(self._handover)
        for descriptor in descriptors:
            self._tasks.start(self._admit(socket.socket(fileno=descriptor)))

    async def _admit(self, accepted: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        tls: dict[str, Any] = {"ssl": self._tls, "ssl_handshake_timeout": REQUEST_SECONDS}
        try:
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            await loop.connect_accepted_socket(self._greet, accepted, **(tls if self._tls else {}))
        except OSError:
            accepted.close()

    def _greet(self) -> FairReader:
        if len(self._pending) >= MAX_PENDING:
            self._drop(next(iter(self._pending)))
        handler = self._http()
        self._pending[handler] = asyncio.get_running_loop().call_later(
            REQUEST_SECONDS, self._drop, handler
        )
        return FairReader(handler)

    def _drop(self, handler: web.RequestHandler) -> None:
        self._pending.pop(handler).cancel()
        if handler.transport:
            handler.transport.abort()

    async def _respond(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            response = await self._route(request)
        except ConnectionError:
            response = _plain(HTTPStatus.SERVICE_UNAVAILABLE, "the connection is closing")
        response.force_close()
        return response

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path not in ("/healthz", "/metrics", protocol.PATH):
            return _plain(HTTPStatus.NOT_FOUND, f"there are {protocol.PATH}, /healthz and /metrics")
        if request.method not in ("GET", "HEAD"):
            return _plain(HTTPStatus.METHOD_NOT_ALLOWED, "only GET is served", Allow="GET, HEAD")
        if request.path == "/healthz":
            health = await self._link.ask("health")
            return web.json_response(health, status=503 if health["status"] == "draining" else 200)
        if not self._access.accepts_token(_offered_token(request)):
            refusal = self._refuse(
                "token",
                HTTPStatus.UNAUTHORIZED,
                "the token is missing or wrong; send the header Authorization: Bearer TOKEN",
            )
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if request.path == "/metrics":
            return web.Response(text=await self._link.ask("metrics"), content_type=_METRICS_TYPE)
        return await self._stream(request)

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._access.accepts_origin(
            request.headers.get("Origin"), request.headers.get("Host", "")
        ):
            return self._refuse(
                "origin",
                HTTPStatus.FORBIDDEN,
                "this page's origin is not allowed; the server lists those with --allow-origin",
            )
        try:
            connection = Connection(self._scheduler, *protocol.parse_query(request.query.items()))
        except UsageError as error:
            return self._refuse("bad_request", HTTPStatus.BAD_REQUEST, str(error))
        if not connection.socket.can_prepare(request):
            return self._refuse("bad_request", HTTPStatus.BAD_REQUEST, "this needs a WebSocket")
        granted = await self._link.ask("open", connection.wire.channels)
        if "lanes" not in granted:
            return self._refuse(
                granted["reason"], HTTPStatus.SERVICE_UNAVAILABLE, granted["message"]
            )
        if timer := self._pending.pop(request.protocol, None):
            timer.cancel()
        self._connections.add(connection)
        try:
            lanes = granted["lanes"]
            await connection.serve(request, lanes, lambda: self._link.tell("release", lanes))
        finally:
            self._connections.remove(connection)
        return connection.socket

    def _refuse(self, reason: str, status: HTTPStatus, message: str) -> web.Response:
        self._scheduler.tally.refuse(reason)
        return _plain(status, message)


def _plain(status: HTTPStatus, message: str, **headers: str) -> web.Response:
    headers["X-Content-Type-Options"] = "nosniff"
    return web.Response(status=status, text=message + "\n", headers=headers)


def _offered_token(request: web.BaseRequest) -> str:
    """Browsers cannot set a header on a WebSocket, so the query serves too."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.query.get("token", "")


def _is_not_about_a_request(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


def main() -> None:
    """Its settings come on stdin, where no other user can see the token."""
    # A service manager may signal every process. The main one decides when the workers go.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    # aiohttp quotes odd requests in its log, and with them any token.
    logging.getLogger("aiohttp.server").addFilter(_is_not_about_a_request)
    logging.getLogger("aiohttp.websocket").setLevel(logging.ERROR)
    if text := sys.stdin.read():
        uvloop.run(_work(**json.loads(text)))


async def _work(
    descriptors: list[int],
    wakeup: int,
    framing: list[int],
    has_post_filter: bool,
    access: dict[str, Any],
    limits: dict[str, Any],
) -> None:
    link, handover, *shared = descriptors
    worker = Worker(
        await Link.over(socket.socket(fileno=link)),
        socket.socket(fileno=handover),
        Access(**access),
        Scheduler(Exchange(shared, framing), wakeup, Limits(**limits), has_post_filter),
    )
    gc.freeze()
    await worker.run()
