"""The Python side of the processor seam. native/core/processor.hpp has the rules."""

from dataclasses import astuple, dataclass

from anr import native
from anr.backends.slots import Slots
from anr.errors import Error
from anr.native import ffi, lib
from anr.processing.hearing import Hearing
from anr.processing.options import (
    MAX_BLOCK_SIZE,
    MAX_CHANNELS,
    StreamOptions,
    check_sample_rate,
    whole_number,
)
from anr.resource import Resource

_AFFORDABLE_SAMPLES = 1 << 22
_USUAL_RATE = 48_000
"""A call with more samples than are affordable gets no more frames than it would at this rate."""


@dataclass(frozen=True)
class Format:
    sample_rate: int
    channels: int
    block: int
    """Every call brings a multiple of this many frames."""
    max_frames: int
    """No call brings more. A multiple of `block`."""

    @classmethod
    def checked(
        cls, sample_rate: int, channels: int, block_size: int | None, seconds: float = 0.04
    ) -> "Format":
        """The format for a user's arguments, with room for about `seconds` of audio a call."""
        rate = check_sample_rate(sample_rate)
        block = whole_number(
            "block_size", 1 if block_size is None else block_size, 1, MAX_BLOCK_SIZE
        )
        channels = whole_number("channels", channels, 1, MAX_CHANNELS)
        # Every buffer on the way is as long as a call, and is made before any audio is seen.
        most = max(_AFFORDABLE_SAMPLES // channels, seconds * _USUAL_RATE)
        blocks = max(1, round(min(seconds * rate, most) / block))
        return cls(rate, channels, block, blocks * block)

    def to_native(self) -> native.Pointer:
        return ffi.new("shim_format *", astuple(self))


class Processor(Resource):
    """A subclass makes the native processor and calls `_attach`."""

    handle: native.Pointer
    latency: int
    realtime_safe = True
    """False if it may allocate or block, as Python does, which keeps it off the audio thread."""
    hearing: Hearing | None = None
    """What the denoiser hears, if this processor is or holds one."""

    def __init__(self, audio_format: Format) -> None:
        super().__init__()
        self.format = audio_format

    def _attach(self, handle: native.Pointer) -> None:
        self.handle = native.created(handle)
        self._cleanup.callback(lib.shim_processor_destroy, handle)
        self.latency = lib.shim_processor_latency(handle)

    def set_parameter(self, parameter: int, value: float) -> None:
        """From any thread, also while audio runs."""
        with self._in_use():
            lib.shim_processor_set_parameter(self.handle, parameter, value)

    def apply(self, options: StreamOptions) -> None:
        """Pass a stream's options on to the denoiser, if this processor is or holds one."""

    def failure(self) -> BaseException:
        """What to raise after the native processor gave SHIM_FAILED."""
        return Error(native.text(lib.shim_processor_failure(self.handle)))


class DenoiserProcessor(Processor):
    """The denoiser in any format. It owns `slots`, which have a slot for each channel."""

    hearing: Hearing

    def __init__(self, slots: Slots, audio_format: Format, options: StreamOptions) -> None:
        super().__init__(audio_format)
        self.slots = self._cleanup.enter_context(slots)
        self.realtime_safe = slots.realtime_safe
        hearing = self.hearing = Hearing(
            audio_format.channels, slots.sample_rate / slots.hop / audio_format.sample_rate
        )
        self._cleanup.callback(hearing.keep, 0)  # This keeps it alive for as long as the handle.
        switches = ffi.new("shim_path_options *", options.switches)
        self._attach(
            lib.shim_denoiser_create(
                slots.handle, audio_format.to_native(), switches, hearing.native
            )
        )
        self.apply(options)

    def apply(self, options: StreamOptions) -> None:
        options.check_post_filter(self.slots.has_post_filter)
        self.set_parameter(lib.SHIM_DENOISER_DRY, options.dry)
        self.set_parameter(lib.SHIM_DENOISER_POST_FILTER, options.post_filter_strength)

    def failure(self) -> BaseException:
        return self.slots.failure()
