"""Prints results to stdout, and messages to stderr."""

import errno
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from anr.errors import Error, UsageError
from anr.system.command_line import standard_output
from anr.system.descriptors import is_broken_pipe

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def printable(text: str) -> str:
    """Escape the control characters in text from users, which a terminal would otherwise obey."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def show(result: object, text: str, as_json: bool) -> None:
    """Print a command's result, either as JSON or as `text`."""
    if as_json:
        print(json.dumps(result, indent=2))
    elif text:
        print(printable(text))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def error(message: str) -> None:
    say(f"anr: error: {message}")


def exit_status(failure: Error) -> int:
    return 2 if isinstance(failure, UsageError) else 1


@contextmanager
def delivering_results() -> Iterator[None]:
    """Report a full disk under stdout as an error, and exit quietly if its reader has gone.

    Code that writes a named file reports its own failures, so any that get here concern stdout.
    """
    try:
        try:
            yield
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except OSError as failure:
        has_no_reader = is_broken_pipe(failure, standard_output())
        if not (has_no_reader or failure.errno in _WRITE_FAILURES) or failure.filename:
            raise
        discard(standard_output())  # Python flushes once more as it exits, and would fail again.
        if has_no_reader:
            sys.exit(1)
        raise Error(f"cannot write standard output: {failure.strerror}") from None


def show_log() -> None:
    """Print the library's warnings, and with ANR_VERBOSE=1 the reasons for its choices."""
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115  # It is None after `2>&-`.
    log = logging.getLogger("anr")
    log.addHandler(_Handler())
    log.setLevel(logging.INFO if os.environ.get("ANR_VERBOSE") == "1" else logging.WARNING)
    log.propagate = False


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            say(f"anr: {record.levelname.lower()}: {record.getMessage()}")
        except OSError as failure:  # Live audio and the server must go on without their log.
            if failure.errno in (errno.EPIPE, errno.EIO):
                discard(sys.stderr.fileno())


def discard(descriptor: int) -> None:
    """Send all that is written to the descriptor from now on to the null device."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
