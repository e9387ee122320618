"""Writes and removes a set of files that belong together."""

import errno
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from anr.errors import Error
from anr.system.files import staged


def absolute(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()


def shipped(path: Path) -> bytes:
    """The contents of a file that was built with anr."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}; install anr again") from None


def place(files: Mapping[Path, bytes]) -> list[Path]:
    """All are written before any gets its name, so a full disk leaves a former set as it was.

    Files are replaced rather than rewritten, so a program that has one loaded runs on unharmed.
    """
    publishers = {}
    try:
        with ExitStack() as stack:
            for path, contents in files.items():
                if path.is_dir():
                    raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
                publishers[path] = stack.enter_context(staged(path, contents))
            for path in files:
                publishers[path]()
    except OSError as error:
        raise Error(
            f"cannot write {path}: {error.strerror}; choose a folder that you can write to"
        ) from None
    return list(files)


def remove(paths: Iterable[Path]) -> list[Path]:
    """Returns the files that were there to remove."""
    removed = []
    for path in paths:
        try:
            path.unlink()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise Error(f"cannot remove {path}: {error.strerror}") from None
        removed.append(path)
    return removed
