"""The log of `anr serve`, as text or as JSON. No call waits for a slow or full standard error."""

import json
import logging
import os
import queue
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from anr.cli import console
from anr.errors import Error, UsageError
from anr.serve import call_log

_MAX_WAITING_LINES = 10_000
_LAST_LINES_SECONDS = 1.0
_PLAIN_VALUE = re.compile(r"[\w.:\[\]/+-]+", re.ASCII)


@contextmanager
def logging_as(log_format: str) -> Iterator[None]:
    """Take over all of anr's messages, with the error that ends it, and add the lines for calls."""
    if log_format not in ("text", "json"):
        raise UsageError(f"--log-format must be text or json, not {log_format!r}")
    log, writer = logging.getLogger("anr"), _Writer()
    writer.setFormatter(_Json() if log_format == "json" else _Text())
    former, log.handlers = log.handlers, [writer]
    call_log.log.setLevel(logging.INFO)
    try:
        yield
    except Error as error:
        log.error("%s", error)
        sys.exit(console.exit_status(error))
    finally:
        log.handlers = former
        writer.finish()


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = console.printable(record.getMessage())
        if record.name != call_log.log.name:
            return f"anr: {record.levelname.lower()}: {message}"
        if not (fields := getattr(record, "fields", None)):
            return message
        pairs = (f"{name}={_quoted(value)}" for name, value in fields.items() if value is not None)
        return " ".join([_time(record), message, *pairs])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        start = {"time": _time(record), "level": record.levelname.lower()}
        if fields := getattr(record, "fields", None):
            return json.dumps(start | {"event": record.getMessage()} | fields)
        return json.dumps(start | {"event": "message", "message": record.getMessage()})


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _quoted(value: object) -> str:
    return str(value) if _PLAIN_VALUE.fullmatch(str(value)) else json.dumps(value)


class _Writer(logging.Handler):
    """Writes on a thread of its own, and drops lines when too many wait."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._descriptor = sys.stderr.fileno()
        self._dropped = 0
        self._thread = threading.Thread(target=self._write_lines, name="anr-log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= _MAX_WAITING_LINES:
            self._dropped += 1
            return
        if self._dropped:
            message = f"{self._dropped} lines of this log were dropped, as it was read too slowly"
            notice = logging.makeLogRecord({"name": "anr", "levelname": "WARNING", "msg": message})
            self._lines.put(self.format(notice))
            self._dropped = 0
        self._lines.put(self.format(record))

    def finish(self) -> None:
        self._lines.put(None)
        self._thread.join(_LAST_LINES_SECONDS)

    def _write_lines(self) -> None:
        # A thread that is stuck in sys.stderr holds its lock, and Python could then not exit.
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(self._descriptor, f"{line}\n".encode(errors="backslashreplace"))
