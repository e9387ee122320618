"""The options that only live audio has."""

import numbers
from dataclasses import dataclass

from anr.choices import canonical
from anr.errors import UsageError
from anr.processing.options import check_sample_rate, whole_number

CONCEALMENTS = ("input", "silence")
USUAL_BUFFER_MS = 30.0
MIN_BLOCK_SIZE, MAX_BLOCK_SIZE = 16, 8192


@dataclass
class LiveOptions:
    """`Live` describes them."""

    sample_rate: int | None = None
    channels: int = 1
    block_size: int | None = None
    buffer_ms: float = USUAL_BUFFER_MS
    conceal: str = "input"
    worker: bool | None = None
    keep_audio: bool = False

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            self.sample_rate = check_sample_rate(self.sample_rate)
        self.channels = whole_number("channels", self.channels, 1, 2)
        if self.block_size is not None:
            self.block_size = whole_number(
                "block_size", self.block_size, MIN_BLOCK_SIZE, MAX_BLOCK_SIZE
            )
        if not isinstance(self.buffer_ms, numbers.Real) or not 1 <= self.buffer_ms <= 1000:
            raise UsageError(f"buffer_ms must be from 1 to 1000, not {self.buffer_ms!r}")
        self.conceal = canonical(self.conceal, CONCEALMENTS)
        if self.conceal not in CONCEALMENTS:
            raise UsageError(f"conceal must be {' or '.join(CONCEALMENTS)}, not {self.conceal!r}")
        if self.worker not in (None, True, False):
            raise UsageError(f"worker must be True, False or None, not {self.worker!r}")

    @property
    def silence(self) -> bool:
        return self.conceal == "silence"
