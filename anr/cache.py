"""The disk cache of things that are slow to make: plans, engines and compiled kernels.

An entry is written atomically and carries a checksum, so a damaged one is simply made again. Of
several processes that want the same entry, one makes it while the others wait. A cache that cannot
be written costs only time.
"""

import hashlib
import logging
import os
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from anr.system.files import STAGING_PREFIX, locked, write_atomically

log = logging.getLogger(__name__)

_CHECKSUM_BYTES = 4
_ENTRY_NAME = "*-" + "[0-9a-f]" * 32


def directory() -> Path:
    """The root of the cache. Downloads go into its `models` folder, and entries into `built`."""
    if chosen := os.environ.get("ANR_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    import platformdirs

    try:
        return platformdirs.user_cache_path("anr")
    except RuntimeError:  # The user has no home, as in some containers, so nothing is kept.
        return Path(os.devnull, "anr")


def entry(kind: str, *key: object) -> Path:
    """Where the entry for a key lives. The key's `repr` must cover all the entry depends on."""
    return directory() / "built" / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"


def entries() -> list[Path]:
    """The paths of all the entries in the cache."""
    return sorted((directory() / "built").glob(_ENTRY_NAME))


def sweep(folder: Path, name: str = _ENTRY_NAME) -> None:
    """Remove the locks and half-written copies of the files that match the pattern `name`.

    A process that is writing such a file right now goes on, but its result is not cached.
    """
    for lock in folder.glob(f".{name}.lock"):
        with suppress(OSError):
            lock.unlink()
    for partial in list(folder.glob(f"{STAGING_PREFIX}*/{name}")):
        shutil.rmtree(partial.parent, ignore_errors=True)


def get_or_make(path: Path, make: Callable[[], bytes]) -> bytes:
    if (data := read(path)) is not None:
        return data
    with locked(path):
        if (data := read(path)) is None:
            data = make()
            write(path, data)
    return data


def read(path: Path) -> bytes | None:
    """The entry, unless it is missing or damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return data if data and checksum == _checksum(data) else None


def write(path: Path, data: bytes) -> None:
    """Store the entry, if the cache can be written."""
    try:
        write_atomically(path, _checksum(data) + data)
    except OSError as error:
        log.info("cannot cache %s: %s", path, error.strerror)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
