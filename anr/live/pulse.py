"""Talks to PulseAudio or PipeWire through their own commands."""

import os
import re
import subprocess
import threading
from collections.abc import Callable
from typing import Literal

from anr.errors import DeviceError

Kind = Literal["source", "sink"]
Entry = dict[str, str]
"""The fields and properties of one of the server's objects, with its index under `#`."""

_PATIENCE_SECONDS = 3
_PACKAGES = {"pactl": "pulseaudio-utils", "pw-link": "pipewire-bin"}


class NoAnswer(DeviceError):
    """The server may well be there, but it is frozen or slow, or cannot be asked just now."""


def pactl(*arguments: str) -> str:
    return _run("pactl", *arguments)


def pw_link(*arguments: str) -> str:
    return _run("pw-link", *arguments)


def objects() -> dict[str, list[Entry]]:
    """All that `pactl list` prints, by its heading, such as `Sink` or `Sink Input`."""
    found: dict[str, list[Entry]] = {}
    for heading, index, text in re.findall(r"^(\w.*) #(\d+)\n((?:\t.*\n)*)", pactl("list"), re.M):
        fields = re.findall(r"^\t(\w[\w ]*): (.*)$", text, re.M)
        properties = re.findall(r'^\t\t(\S+) = "(.*)"$', text, re.M)
        found.setdefault(heading, []).append({**dict(properties), **dict(fields), "#": index})
    return found


def info() -> Entry:
    return dict(re.findall(r"^(\w[\w ]*): (.*)$", pactl("info"), re.M))


class Subscription:
    """Calls `on_change`, on a thread of its own, when the server's devices or streams change.

    If this process is killed, the server's next event ends the watcher through its broken pipe.
    """

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.confirmed = False
        """Whether an event has come. Until then, the server may not have heard of this yet."""
        self.ended = False
        self._on_change = on_change
        try:
            self._watcher = subprocess.Popen(
                ["pactl", "subscribe"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_environment(),
                text=True,
                start_new_session=True,
            )
        except OSError as error:
            raise _cannot_run("pactl", error) from None
        self._thread = threading.Thread(target=self._relay, name="anr-live-events", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._watcher:
            self._watcher.kill()
            self._thread.join()

    def _relay(self) -> None:
        assert self._watcher.stdout is not None
        for line in self._watcher.stdout:
            first, self.confirmed = not self.confirmed, True
            if first or " on client " not in line:  # Each call of pactl is a new client.
                self._on_change()
        self.ended = True
        self._on_change()


def _run(program: str, *arguments: str) -> str:
    try:
        result = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=_environment(),
            timeout=_PATIENCE_SECONDS,
            check=False,
            start_new_session=True,  # Out of the reach of Ctrl-C, which would cut clean-up short.
        )
    except OSError as error:
        raise _cannot_run(program, error) from None
    except subprocess.TimeoutExpired:
        raise NoAnswer("the sound server does not answer; restart it") from None
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise DeviceError(
            f"{program} failed ({reason}); see that PulseAudio or pipewire-pulse runs"
        )
    return result.stdout.decode(errors="replace")


def _cannot_run(program: str, error: OSError) -> DeviceError:
    if isinstance(error, FileNotFoundError):
        return DeviceError(f"{program} is missing; install it: apt install {_PACKAGES[program]}")
    return NoAnswer(f"cannot run {program}: {error.strerror}")


def _environment() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C.UTF-8", "LANGUAGE": "C"}
