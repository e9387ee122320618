"""What every format offers: a description, a source to read from and a sink to write to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

from anr.errors import AudioError
from anr.native import Floats
from anr.processing.options import MAX_CHANNELS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE

MAX_METADATA_BYTES = 64 << 20
MAX_CHUNKS = 1_000

USUAL_LAYOUTS = {1: 0x4, 2: 0x3, 3: 0x7, 4: 0x33, 5: 0x37, 6: 0x3F, 7: 0x70F, 8: 0x63F}
"""The speakers that FLAC and Ogg imply for each channel count, as a WAV channel mask."""


class Chunk(NamedTuple):
    name: bytes
    body: bytes


@dataclass
class Metadata:
    tags: list[tuple[str, str]] = field(default_factory=list)
    """Text that any format may take, under the names of Vorbis comments."""
    leading: list[Chunk] = field(default_factory=list)
    """The container's own blocks before the audio. Only the same container can take them."""
    trailing: list[Chunk] = field(default_factory=list)
    """Those after the audio. From a pipe, they arrive only when it has been read."""

    @property
    def size(self) -> int:
        return sum(len(chunk.body) for chunk in self.leading + self.trailing)

    def check_size(self, more: int) -> None:
        """Refuse to keep a further chunk of `more` bytes, if that is past the limit."""
        if self.size + more > MAX_METADATA_BYTES:
            raise AudioError(
                f"it is damaged, or has more than the {MAX_METADATA_BYTES >> 20} MB of metadata "
                "that anr takes"
            )


@dataclass(frozen=True)
class Description:
    """Containers and subtypes have the names that soundfile gives them."""

    container: str
    subtype: str
    sample_rate: int
    channels: int
    frames: int | None = None
    """What the header leads one to expect."""
    exact: bool = False
    """Whether `frames` is sure to be what reading gives."""
    layout: int | None = None
    """A WAV channel mask. Channels are always in WAV's order."""
    ambisonic: bool = False
    video: bool = False
    """Whether the file has a moving picture too, which no output keeps."""
    metadata: Metadata = field(default_factory=Metadata)

    def __post_init__(self) -> None:
        check_limits(self.sample_rate, self.channels)

    @property
    def seconds(self) -> float | None:
        return None if self.frames is None else self.frames / self.sample_rate


def check_limits(sample_rate: int, channels: int) -> None:
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(
            f"its sample rate is {sample_rate:,} Hz, and anr takes "
            f"{MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz"
        )
    check_channels(channels)


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels, and anr takes 1 to {MAX_CHANNELS}")


class Source(ABC):
    """Audio being read. Its errors and warnings say "it"; the caller knows the file's name."""

    description: Description

    def __init__(self) -> None:
        self.warnings: list[str] = []

    @abstractmethod
    def read(self, frames: int) -> Floats:
        """The next `(frames, channels)` or fewer. Only the end gives none."""

    def close(self) -> None:  # noqa: B027
        """Free the decoder. The file is its opener's to close."""

    def _warn_truncated(self, found: int, promised: int | None = None) -> None:
        of = f" of the {promised:,} that its header promises" if promised else ""
        self.warnings.append(f"it is truncated: it ends after {found:,} frames{of}")


class Sink(ABC):
    """Audio being written."""

    clipped = 0
    """How many samples were beyond full scale, and were held there."""

    def spooled_bytes(self) -> int:
        """How much waits in a nameless file, for `finish` to copy to the output."""
        return 0

    @abstractmethod
    def write(self, block: Floats) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Make the file whole."""

    def close(self) -> None:  # noqa: B027
        """Free the encoder, finished or not. The file is its opener's to close."""
