"""Where a running anr keeps its locks, its sockets and the microphone's pipe."""

import os
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from anr import cache
from anr.errors import DeviceError
from anr.system.files import make_private_folder

FOLDER = "anr-live"


def root() -> Path:
    return Path(os.environ.get("XDG_RUNTIME_DIR") or cache.directory()).absolute()


def folder_path() -> Path:
    return root() / FOLDER


def folder() -> Path:
    """It is made if need be. Only this user can enter it."""
    try:
        make_private_folder(folder_path())
    except OSError as error:
        raise DeviceError(
            f"cannot make {folder_path()} a private folder: {error.strerror}; remove it, or set "
            "XDG_RUNTIME_DIR to a folder of your own"
        ) from None
    return folder_path()


def claim(name: str) -> ExitStack | None:
    """Take the lock of that name until the result is closed, or give None if another has it."""
    lock, held = FileLock(root() / name, thread_local=False), ExitStack()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    except OSError as error:
        raise DeviceError(f"cannot lock {lock.lock_file}: {error.strerror}") from None
    held.callback(lock.release)
    return held
