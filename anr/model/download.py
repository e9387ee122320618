"""Gets the archive of a registered model: from the cache, or else over the network."""

import http.client
import logging
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import suppress

from anr.errors import ModelError
from anr.model.registry import Entry
from anr.system.files import locked, write_atomically

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15.0
"""The longest that a server may be silent."""
MIN_BYTES_PER_SECOND = 4096
"""A download that averages less, once the timeout has passed, is given up."""

_PIECE_BYTES = 1 << 16


def fetch(entry: Entry) -> bytes:
    """The verified archive. Of several processes that want it, one downloads."""
    if archive := stored(entry):
        return archive
    address = _address(entry)
    if os.environ.get("ANR_OFFLINE", "") not in ("", "0"):
        state = "damaged" if os.path.exists(entry.path) else "not downloaded"
        raise ModelError(
            f"the model {entry.name} is {state}, and ANR_OFFLINE forbids downloads; unset it and "
            f"run `anr models fetch {entry.name}`, or save {address} as {entry.path}"
        )
    with locked(entry.path):
        if archive := stored(entry):
            return archive
        archive = _download(entry, address)
        try:
            write_atomically(entry.path, archive)
        except OSError as error:
            log.warning(
                "cannot keep the download in %s (%s); set ANR_CACHE_DIR to a writable folder",
                entry.path.parent,
                error.strerror,
            )
    return archive


def stored(entry: Entry) -> bytes | None:
    """The archive in the cache, unless it is missing or damaged."""
    with suppress(OSError):
        if entry.downloaded and entry.matches(archive := entry.path.read_bytes()):
            return archive
    return None


def _address(entry: Entry) -> str:
    mirror = os.environ.get("ANR_MODEL_MIRROR")
    if not mirror:
        return entry.address
    if not mirror.startswith(("http://", "https://", "file://")):
        raise ModelError(
            f"ANR_MODEL_MIRROR must start with https://, http:// or file://, and is {mirror!r}"
        )
    return f"{mirror.rstrip('/')}/{entry.file_name}"


def _download(entry: Entry, address: str) -> bytes:
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            archive = b"".join(_with_progress(entry, _pieces(response, entry.size)))
        if not entry.matches(archive):
            raise ValueError("its SHA-256 hash is not that of the published file")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ModelError(
            f"cannot download the model {entry.name} from {address}: {_reason(error)}; try again "
            f"with `anr models fetch {entry.name}`, set ANR_MODEL_MIRROR, or save the file as "
            f"{entry.path}"
        ) from None
    return archive


def _pieces(response: http.client.HTTPResponse, size: int) -> Iterator[bytes]:
    started, received = time.monotonic(), 0
    while piece := response.read1(_PIECE_BYTES):
        received += len(piece)
        if received > size:
            raise ValueError(f"it is larger than the {size:,} bytes of the published file")
        if time.monotonic() - started > TIMEOUT_SECONDS + received / MIN_BYTES_PER_SECOND:
            raise ValueError("the server is too slow")
        yield piece
    if received < size:
        raise ValueError(f"it ended after {received:,} of {size:,} bytes")


def _with_progress(entry: Entry, pieces: Iterator[bytes]) -> Iterator[bytes]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        f"Downloading {entry.name}",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=entry.size)
        for piece in pieces:
            bar.advance(task, len(piece))
            yield piece


def _reason(error: Exception) -> str:
    if isinstance(error, urllib.error.HTTPError):
        error.close()
        return f"the server answered {error.code} {error.reason}"
    return str(error.reason if isinstance(error, urllib.error.URLError) else error)
