"""A thread that opens the devices, watches over them and opens them again when they are lost.

It alone calls PortAudio's stream functions, any of which can block for good. Others wait for it
only so long.
"""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from anr.errors import DeviceError, Error
from anr.live import portaudio, stats, virtual_mic
from anr.live.connection import Connection
from anr.live.pipeline import Pipeline
from anr.live.route import Route
from anr.live.stats import LiveStats
from anr.live.virtual_mic import VirtualMic
from anr.system.process import raise_thread_priority

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_SILENT_TICKS = 80
"""A stream is dead after so many with no callback. Ticks do not pass while this process stalls."""
_OVERLOAD_TICKS = 60
_STUCK_TICKS = 200
_STOP_SECONDS = 3.0


class Supervisor:
    def __init__(self, route: Route, pipeline: Pipeline, mic: VirtualMic | None) -> None:
        self._route, self._pipeline, self._mic = route, pipeline, mic
        self._connection: Connection | None = None
        self._state = "starting"
        self._failure: BaseException | None = None
        self._latency = self._reconnects = 0
        self._final: LiveStats | None = None
        self._told_of_failure = False
        self._turns = self._seen_turns = 0
        self._patience: float = _STUCK_TICKS
        self._stats_lock = threading.RLock()
        self._stopping, self._woken, self._started = (threading.Event() for _ in range(3))
        self._thread = threading.Thread(target=self._run, name="anr-live", daemon=True)

    def start(self) -> None:
        """Returns once audio runs, or raises the reason why it does not."""
        self._thread.start()
        while not self._started.is_set():
            self.wait_a_tick(self._started)
        self.raise_failure()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(0 if self._failure else _STOP_SECONDS)
        if connection := self._connection:
            connection.detach()
            portaudio.give_up()
        with self._stats_lock:
            self._final = self._final or replace(
                self.stats(), state="failed" if self._failure else "closed"
            )

    def stats(self) -> LiveStats:
        route = self._route
        ends = (route.input.name, virtual_mic.DESCRIPTION if self._mic else route.output.name)
        state = "failed" if self._failure else self._state
        with self._stats_lock:
            return self._final or stats.measure(
                self._pipeline, state, ends, self._latency, self._reconnects
            )

    def wait(self, timeout: float) -> bool:
        """Whether it has been stopped within that time."""
        deadline = time.monotonic() + timeout
        while not self._stopping.is_set() and (left := deadline - time.monotonic()) > 0:
            self.wait_a_tick(self._stopping, left)
        self.raise_failure()
        return self._stopping.is_set()

    def wait_a_tick(self, event: threading.Event, at_most: float = _TICK_SECONDS) -> None:
        """Also notices that the thread is stuck, which it cannot do itself."""
        self.raise_failure()
        seconds = min(at_most, _TICK_SECONDS)
        event.wait(seconds)
        moved, self._seen_turns = self._turns != self._seen_turns, self._turns
        self._patience = _STUCK_TICKS if moved else self._patience - seconds / _TICK_SECONDS
        if self._patience < 0:
            self._fail(DeviceError("the sound server no longer answers; restart it, and then anr"))

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._stopping.set()
        self._started.set()

    def _run(self) -> None:
        raise_thread_priority()  # The audio threads, which start from here, inherit it.
        try:
            self._connect()
            while loss := self._watch():
                self._reconnect(loss)
            self._disconnect()
        except _Unclosable as error:
            self._fail(error)
        except Exception as error:
            with suppress(Error):
                self._disconnect()
            self._fail(error)

    def _connect(self) -> None:
        if self._mic:
            self._mic.provide()
        self._connection = Connection(self._route, self._pipeline, self._woken.set)
        self._connection.open()
        self._latency = self._connection.callbacks.latency
        self._state = "running"

    def _disconnect(self) -> None:
        if connection := self._connection:
            ends = (self._route.input, self._route.output)
            if self._state == "running" and any(end.device.on_jack for end in ends):
                _check_jack(connection)
            connection.close()
            self._connection = None

    def _reconnect(self, loss: str) -> None:
        self._disconnect()
        self._state = "reconnecting"
        told = False
        while not self._stopping.is_set():
            self._turns += 1
            try:
                self._connect()
            except DeviceError as error:
                self._disconnect()
                if not told:
                    log.warning("%s; waiting for it to return", loss)
                log.info("%s", error)
                told = True
                self._stopping.wait(_RETRY_SECONDS)
            else:
                self._reconnects += 1
                log.warning("%s", "the audio is back" if told else f"reopened the audio: {loss}")
                return

    def _watch(self) -> str | None:
        """Why the devices must be opened again, or None when it is time to stop."""
        progress: deque[tuple[int, int, int]] = deque(maxlen=_SILENT_TICKS)
        while not self._stopping.is_set() and (connection := self._connection):
            self._turns += 1
            counted = self._pipeline.state()
            if self._woken.wait(_TICK_SECONDS):
                self._woken.clear()
            else:
                progress.append((counted.frames, counted.output_blocks, counted.late_frames))
            if counted.device_delay_seconds or len(progress) * _TICK_SECONDS > 0.5:
                self._started.set()
            self._tend_processor(counted.processor_failed)
            if loss := self._device_loss(connection, progress):
                return loss
            if self._is_overloaded(progress):
                self._pipeline.use_worker()
                return "processing is too slow for the callback, and a worker takes over"
        return None

    def _tend_processor(self, failed: bool) -> None:
        for guard in self._pipeline.guards:
            guard.tend()
        if failed and not self._told_of_failure:
            self._told_of_failure = True
            log.warning("%s; what fails is concealed", self._pipeline.processor.failure())

    def _device_loss(
        self, connection: Connection, progress: deque[tuple[int, int, int]]
    ) -> str | None:
        if not connection.active:
            return "the audio device or its sound server has gone"
        if len(progress) == _SILENT_TICKS and any(
            progress[0][side] == progress[-1][side] for side in (0, 1)
        ):
            return "the audio device has stopped"
        try:
            return "the sound server changed a device" if connection.rerouted() else None
        except DeviceError as error:
            return str(error).partition(";")[0]

    def _is_overloaded(self, progress: deque[tuple[int, int, int]]) -> bool:
        """Whether a quarter of the hops has been late for some seconds."""
        pipeline = self._pipeline
        may_change = pipeline.options.worker is None and not pipeline.worker_blocks
        if not may_change or len(progress) < _OVERLOAD_TICKS:
            return False
        (old_frames, _, old_late), (frames, _, late) = progress[-_OVERLOAD_TICKS], progress[-1]
        return late - old_late > max(frames - old_frames, pipeline.format.sample_rate) / 4


class _Unclosable(DeviceError):
    """Closing the streams would never return."""


def _check_jack(connection: Connection) -> None:
    if not connection.active:
        connection.detach()
        raise _Unclosable(
            "the JACK server has gone, and PortAudio cannot join it again; "
            "start JACK, and then anr once more"
        )
