"""A back end that only delays, for testing the host around it."""

import numpy as np

from anr.backends.base import Backend
from anr.backends.slots import Slots, SlotShape
from anr.host.stream import Stream
from anr.native import ffi, lib
from anr.processing.options import StreamOptions
from anr.processing.processor import DenoiserProcessor, Format


class DelaySlots(Slots):
    """`heard` collects the audio that slot 0 was given, and `safeguards` that flag of every job.

    A hop's local SNR is its first sample.
    """

    def __init__(self, shape, delay=1440, sample_rate=48000, hop=480):
        super().__init__(shape, delay, sample_rate, hop)
        self.heard = heard = []
        self.safeguards = flags = set()
        buffers, lines = self.buffers, {}

        def run(bank):
            for slot, (hops, fresh, safeguards, *_) in enumerate(buffers.jobs[bank].tolist()):
                if not hops:
                    continue
                flags.add(bool(safeguards))
                new = buffers.input[bank, slot, : hops * hop].copy()
                line = np.concatenate([np.zeros(delay) if fresh else lines[slot], new])
                buffers.output[bank, slot, : len(new)], lines[slot] = np.split(line, [len(new)])
                buffers.reports["lsnr"][bank, slot, :hops] = new[::hop]
                if slot == 0:
                    heard.append(new)
            return lib.SHIM_OK

        self._callback = ffi.callback("shim_status(int32_t)", run, lib.SHIM_FAILED)
        self._attach(lib.shim_callback_slots_create(buffers.view, self._callback))

    def prepare_swap(self, backend):
        raise TypeError("a delay has no weights")


class DelayBackend(Backend):
    """`slots` collects all that it has opened."""

    name = "cpu"
    device = "nothing"

    def __init__(self, *framing):
        super().__init__(*framing)
        self.slots = []

    def open_slots(self, shape):
        self.slots.append(DelaySlots(shape, self.delay, self.sample_rate, self.hop))
        return self.slots[-1]

    def clip_shape(self, lanes):
        return SlotShape(min(lanes, 3), depth=5, banks=2)


def delay_stream(rate, channels=1, block_size=None, slots=None):
    options = StreamOptions()
    slots = slots or DelaySlots(SlotShape(channels))
    audio_format = Format.checked(rate, channels, block_size)
    return Stream(DenoiserProcessor(slots, audio_format, options), options)


def at_48k(audio, rate):
    """The resampled audio alone. The band fill ignores the sign of the audio, so it cancels."""
    return (heard_by_model(audio, rate) - heard_by_model(-audio, rate)) / 2


def heard_by_model(audio, rate):
    """It is late by the resampler's reach."""
    slots = DelaySlots(SlotShape(1))
    with delay_stream(rate, slots=slots) as stream:
        stream.flush(audio)
    return np.concatenate(slots.heard)


def tones(frequencies, rate, seconds=0.3):
    """Sines under one smooth window, so that they hold no other frequencies."""
    t = np.arange(round(seconds * rate)) / rate
    sines = sum(np.sin(2 * np.pi * f * t + f) for f in frequencies) / len(frequencies)
    return (sines * np.sin(np.pi * t / seconds) ** 4).astype(np.float32)
