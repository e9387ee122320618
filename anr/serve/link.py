"""Calls between the main process and a worker, in both directions, as lines of JSON."""

import asyncio
import inspect
import itertools
import json
import socket
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

_MAX_LINE = 1 << 22


class Tasks:
    """Keeps tasks that nobody awaits alive until they end."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)


class Link:
    """One end. Handlers run in the order in which they were called; they may be coroutines."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._tasks = Tasks()

    @classmethod
    async def over(cls, connected: socket.socket) -> "Link":
        return cls(*await asyncio.open_unix_connection(sock=connected, limit=_MAX_LINE))

    def tell(self, name: str, *arguments: object) -> None:
        self._send(None, name, arguments)

    async def ask(self, name: str, *arguments: object) -> Any:
        """Raises ConnectionError if the other end is gone."""
        if self._writer.is_closing():
            raise ConnectionResetError
        number = next(self._numbers)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        self._send(number, name, arguments)
        return await answer

    async def serve(self, handlers: Mapping[str, Callable[..., Any]]) -> None:
        """Answer calls until either end closes."""
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                while True:
                    self._dispatch(handlers, *json.loads(await self._reader.readuntil()))
        finally:
            self._writer.close()
            for answer in self._asked.values():
                if not answer.done():
                    answer.set_exception(ConnectionResetError())

    def _dispatch(
        self,
        handlers: Mapping[str, Callable[..., Any]],
        number: Any,
        name: str | None,
        content: Any,
    ) -> None:
        if name is None:
            if not (answer := self._asked.pop(number)).done():
                answer.set_result(content)
        elif inspect.isawaitable(result := handlers[name](*content)):
            self._tasks.start(self._answer_later(number, result))
        elif number is not None:
            self._send(number, None, result)

    async def _answer_later(self, number: int, result: Any) -> None:
        self._send(number, None, await result)

    def _send(self, number: int | None, name: str | None, content: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps([number, name, content]).encode() + b"\n")
