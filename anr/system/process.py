"""Sets up this process and its threads."""

import os
import resource
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_AUDIO_NICENESS = -11
"""The sound servers run at this niceness too."""


def raise_thread_priority() -> None:
    """Favour this thread and those that it starts from now on, if the user is allowed to."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _AUDIO_NICENESS)


def forbid_core_dumps() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def after_fork_in_child(function: Callable[[], None]) -> None:
    os.register_at_fork(after_in_child=function)
