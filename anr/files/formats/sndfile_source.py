"""Reads, through libsndfile, the few old formats that FFmpeg does not know."""

import numpy as np
import soundfile

from anr.errors import AudioError
from anr.files.formats import containers
from anr.files.formats.base import Description, Metadata, Source
from anr.files.formats.views import Window
from anr.native import Floats

_BLOCK_SAMPLES = 1 << 20
_HEADERLESS = {"vox": {"format": "RAW", "subtype": "VOX_ADPCM", "samplerate": 8000, "channels": 1}}


class _SoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile would seek after every read, which some codecs cannot do."""
        return False


class SndfileSource(Source):
    def __init__(self, file: Window, extension: str = "") -> None:
        super().__init__()
        self._file = file.cut()
        try:
            self._sound = sound = _SoundFile(self._file, **_HEADERLESS.get(extension, {}))
        except soundfile.LibsndfileError as error:
            raise AudioError(_reason(error)) from None
        metadata = Metadata()
        containers.read_metadata(sound.format, file, metadata)
        self.description = Description(
            sound.format,
            sound.subtype,
            sound.samplerate,
            sound.channels,
            sound.frames,
            metadata=metadata,
        )

    def read(self, frames: int) -> Floats:
        channels = self.description.channels
        block = np.empty((min(frames, _BLOCK_SAMPLES // channels), channels), np.float32)
        try:
            count = len(self._sound.read(out=block))
        except soundfile.LibsndfileError as error:
            raise AudioError(f"it is damaged: {_reason(error)}") from None
        self._file.check()
        return block[:count]

    def close(self) -> None:
        self._sound.close()


def _reason(error: soundfile.LibsndfileError) -> str:
    return str(error.error_string).removeprefix("Error : ").rstrip(".")
