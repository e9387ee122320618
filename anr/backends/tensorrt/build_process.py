"""Has engines built in a child process, where a crash is an error and Ctrl-C works at once."""

import logging
import pickle
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from anr.backends.tensorrt.child import BuildRequest
from anr.backends.tensorrt.package import EngineError
from anr.child import python_command
from anr.errors import BackendError, Error
from anr.system.children import start_worker
from anr.system.signals import killed_by

log = logging.getLogger(__name__)

PROGRAM = "from anr.backends.tensorrt.child import main; main()"

_LOG_LINES = 20


def build(request: BuildRequest) -> list[bytes]:
    """The engine of each of the recipe's sections."""
    lines: deque[str] = deque(maxlen=_LOG_LINES)
    with _progress(request) as show, _child(lines) as child:
        outcome = _send_and_follow(child, request, show)
        if outcome is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(5)  # Its exit status gives the cause.
    if isinstance(outcome, Error):
        raise outcome
    if outcome is None:
        raise EngineError(
            f"the process that builds TensorRT engines {_cause(child.returncode)}; update TensorRT "
            "or use the cuda back end. Its log ends:\n" + ("\n".join(lines) or "(nothing)")
        )
    return outcome


def _send_and_follow(
    child: "subprocess.Popen[bytes]", request: BuildRequest, show: Callable[[str], None]
) -> list[bytes] | Error | None:
    """The child's last message, or None if it died first."""
    assert child.stdin and child.stdout
    try:
        with child.stdin:
            pickle.dump(request, child.stdin)
        while isinstance(message := pickle.load(child.stdout), str):
            show(message)
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    outcome: list[bytes] | Error = message
    return outcome


@contextmanager
def _child(lines: deque[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """It is gone when the block ends, and `lines` has the end of its log."""
    try:
        child = start_worker(python_command(PROGRAM))
    except OSError as error:
        raise BackendError(f"cannot start a process to build TensorRT engines: {error}") from None
    with child:
        reader = threading.Thread(target=_read_log, args=(child.stderr, lines), daemon=True)
        try:
            reader.start()
            yield child
        finally:
            child.kill()
            if reader.is_alive():
                reader.join()


def _read_log(pipe: IO[bytes], lines: deque[str]) -> None:
    for line in pipe:
        lines.append(line.decode(errors="replace").rstrip())
        log.info("%s", lines[-1])


def _cause(status: int) -> str:
    return f"crashed ({killed_by(status)})" if status < 0 else f"ended with status {status}"


@contextmanager
def _progress(request: BuildRequest) -> Iterator[Callable[[str], None]]:
    """A line on the terminal, if there is one, that names the step and counts the seconds."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.SpinnerColumn(),
        f"Preparing TensorRT engines for {request.recipe.batch}: {{task.description}}",
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as line:
        task = line.add_task("starting")

        def show(step: str) -> None:
            log.info("%s for %s", step, request.recipe.batch)
            line.update(task, description=step)

        yield show
