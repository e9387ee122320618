"""The containers whose metadata anr carries itself, because no library does so without loss."""

from typing import BinaryIO

from anr.files.formats import aiff, au, caf, flac, mp4, ogg, w64
from anr.files.formats.base import Description, Metadata
from anr.files.formats.views import Window

_MODULES = {"AIFF": aiff, "AU": au, "CAF": caf, "FLAC": flac, "M4A": mp4, "MOV": mp4}
_MODULES |= {"OGG": ogg, "W64": w64}


def read_metadata(container: str, file: Window, metadata: Metadata) -> None:
    if container in _MODULES:
        _MODULES[container].read_metadata(file, metadata)


def copy_with_metadata(bare: Window, file: BinaryIO, audio: Description) -> None:
    """`bare` is what an encoder made of the audio."""
    if audio.container in _MODULES:
        _MODULES[audio.container].copy_with_metadata(bare, file, audio)
    else:
        bare.copy_to(file)
