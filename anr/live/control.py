"""The socket through which `anr control` reaches a running anr.

A client sends one line of JSON and gets one back: the state, or `error` with a message. This module
imports little, so that a hot key acts at once.
"""

import json
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from anr.errors import DeviceError, Error, UsageError
from anr.live import runtime
from anr.system import sockets

log = logging.getLogger(__name__)

Message = dict[str, Any]

VERSION = 1
PURPOSES = ("microphone", "speaker", "playback")
"""Each running anr has the socket of its purpose. A client takes the first that answers."""

_LONGEST_LINE = 1 << 20
_CLIENT_SECONDS, _SERVER_SECONDS = 5.0, 1.0


def ask(request: Message) -> Message | None:
    """The state of the running anr once it has done what is asked, or None if none runs."""
    return next(filter(None, (ask_one(purpose, request) for purpose in PURPOSES)), None)


def ask_one(purpose: str, request: Message) -> Message | None:
    path = runtime.folder_path() / f"{purpose}.socket"
    try:
        path.stat()  # A path that is too long for a socket then counts as missing.
        with sockets.connect(path, _CLIENT_SECONDS) as connection:
            _send(connection, request)
            answer = _receive(connection)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        return None
    except (OSError, UsageError) as error:
        raise Error(f"the running anr does not answer on {path} ({error}); restart it") from None
    if "error" in answer:
        raise (UsageError if answer.get("usage") else Error)(answer["error"])
    return answer


@contextmanager
def serving(purpose: str, handle: Callable[[Message], Message]) -> Iterator[None]:
    """Answer requests on a thread meanwhile. Audio matters more, so a failure is only a warning."""
    with ExitStack() as opened:
        try:
            path = runtime.folder() / f"{purpose}.socket"
            if not (lock := runtime.claim(f"{runtime.FOLDER}/{purpose}.lock")):
                raise DeviceError("it reaches another one that was started earlier")
            opened.enter_context(lock)
            listener = opened.enter_context(sockets.listen(path))
        except (OSError, DeviceError) as error:
            log.warning("`anr control` cannot reach this anr: %s", error)
        else:
            closing = threading.Event()
            thread = threading.Thread(
                target=_serve, args=(listener, handle, closing), name="anr-control", daemon=True
            )
            thread.start()
            opened.callback(thread.join, 2 * _SERVER_SECONDS)
            opened.callback(sockets.interrupt, listener)
            opened.callback(closing.set)
            opened.callback(path.unlink, missing_ok=True)
        yield


def _serve(
    listener: socket.socket, handle: Callable[[Message], Message], closing: threading.Event
) -> None:
    while not closing.is_set():
        try:
            connection = listener.accept()[0]
        except OSError:  # It is being closed, or the process is short of descriptors.
            time.sleep(0.01)
            continue
        with connection, suppress(OSError):
            connection.settimeout(_SERVER_SECONDS)
            try:
                answer = handle(_receive(connection))
            except Error as error:
                answer = {"error": str(error), "usage": isinstance(error, UsageError)}
            _send(connection, answer)


def _send(connection: socket.socket, message: Message) -> None:
    connection.sendall(json.dumps({"version": VERSION, **message}).encode() + b"\n")


def _receive(connection: socket.socket) -> Message:
    with connection.makefile("rb") as lines, suppress(ValueError, RecursionError):
        message = json.loads(lines.readline(_LONGEST_LINE))
        if isinstance(message, dict) and message.get("version") == VERSION:
            return message
    raise UsageError(f"the message is not of version {VERSION} of anr's control protocol")
