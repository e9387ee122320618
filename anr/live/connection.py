"""One opening of the devices: PortAudio's streams, and a watch on where the server sends them."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from anr.errors import DeviceError
from anr.live import portaudio, pulse
from anr.live.pipeline import Callbacks, Pipeline
from anr.live.route import End, Route
from anr.native import lib
from anr.processing.processor import Format

_LINK_SECONDS = 2.0
"""PipeWire links a new stream to its device a moment after making it."""


class Connection:
    """For one thread. Any method but `detach` may block for as long as the sound server does."""

    def __init__(self, route: Route, pipeline: Pipeline, wake: Callable[[], None]) -> None:
        self.callbacks = Callbacks(pipeline, route.output_format)
        self._route, self._pipeline, self._wake = route, pipeline, wake
        self._streams: list[Any] = []
        self._watch = ExitStack()
        self._tag = f"anr-{os.urandom(6).hex()}"
        self._targets: dict[pulse.Kind, str] = {}
        self._server_changed = threading.Event()

    def open(self) -> None:
        """Nothing but silence is played until the streams are known to be on the right devices."""
        route = self._route
        self._targets = {end.kind: end.find_target() for end in route.aimed_ends}
        if self._targets:
            self._watch.enter_context(pulse.watching(self._on_event))
        if route.duplex:
            self._start("duplex", route.input, route.input_format)
        else:
            self._start("input", route.input, route.input_format)
            self._start("output", route.output, route.output_format)
        deadline = time.monotonic() + _LINK_SECONDS
        while stray := self._stray_end():
            if time.monotonic() > deadline:
                raise DeviceError(
                    f"ALSA's {stray.device.name} device does not lead to {stray.name}; install "
                    "libasound2-plugins or pipewire-alsa"
                )
            time.sleep(0.05)
        lib.shim_monitor_set_muted(self._pipeline.monitor, False)
        self.callbacks.attach()

    @property
    def active(self) -> bool:
        try:
            return all(stream.active for stream in self._streams)
        except portaudio.load().PortAudioError:
            return False

    def rerouted(self) -> bool:
        """Whether the sound server has moved a stream, or a stream now belongs elsewhere."""
        if not self._server_changed.is_set():
            return False
        self._server_changed.clear()
        try:
            wanted = {end.kind: end.find_target() for end in self._route.aimed_ends}
            return wanted != self._targets or self._stray_end() is not None
        except pulse.NoAnswer:
            self._server_changed.set()
            return False

    def detach(self) -> None:
        """From any thread. Whatever becomes of the streams, they play silence from now on."""
        self.callbacks.close()

    def close(self) -> None:
        self.detach()
        self._watch.close()
        for stream in self._streams:
            with portaudio.turn:
                stream.abort()
                stream.close()
        self.callbacks.free()

    def _start(self, kind: str, end: End, audio_format: Format) -> None:
        route, sounddevice = self._route, portaudio.load()
        buffer = self._pipeline.options.buffer_ms / 1000
        with portaudio.turn, pulse.aimed(end.kind, end.target, self._tag):
            try:
                stream = sounddevice._StreamBase(
                    kind,
                    samplerate=audio_format.sample_rate,
                    blocksize=audio_format.block,
                    device=(route.input.device.index, route.output.device.index),
                    channels=(route.input_format.channels, route.output_format.channels),
                    dtype="float32",
                    latency=buffer,
                    callback=lib.shim_live_callback,
                    userdata=self.callbacks.handle,
                    wrap_callback=None,
                )
                self._streams.append(stream)
                stream.start()
            except sounddevice.PortAudioError as error:
                raise DeviceError(
                    f"cannot open {end.name} ({str(error.args[0]).rpartition(': ')[2]}); see that "
                    "it is plugged in and free, and that its sound server runs"
                ) from None

    def _stray_end(self) -> End | None:
        for end in self._route.aimed_ends:
            if pulse.tagged_streams(end.kind, self._tag) != {self._targets[end.kind]}:
                return end
        return None

    def _on_event(self, change: str, kind: str, index: str) -> None:
        if (change, kind, index) == ("remove", "sink", self._targets.get("sink")):
            # PulseAudio is about to rescue the stream to the loudspeakers.
            lib.shim_monitor_set_muted(self._pipeline.monitor, True)
        if kind not in ("client", "module"):  # Each call of pactl is a new client.
            self._server_changed.set()
            self._wake()
