"""`anr live`."""

import json
import logging
import math
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from anr.cli import console, options
from anr.cli.chain_options import chain_from
from anr.cli.fallback import usable_model
from anr.cli.live_recording import Recording
from anr.errors import Error, UsageError
from anr.host.runner import Runner
from anr.live.live import Live
from anr.live.settings import USUAL_BUFFER_MS
from anr.live.stats import LiveStats
from anr.system.signals import StopRequests
from anr.system.terminal import in_foreground

log = logging.getLogger(__name__)

_REDRAW_SECONDS = 0.05
_CLOSING_SECONDS = 8

_DEVICE = "An index or part of a name from `anr devices`. [default: the system's]"
Input = Annotated[str | None, Option("--input", "-i", metavar="DEV", help=_DEVICE)]
Output = Annotated[str | None, Option("--output", "-o", metavar="DEV", help=_DEVICE)]
VirtualMic = Annotated[
    bool, Option("--virtual-mic", help="Make a microphone that browsers and call apps can pick.")
]
Rate = Annotated[
    int | None,
    Option("--sample-rate", "--rate", metavar="HZ", help="[default: 48000, or the input's own]"),
]
Channels = Annotated[int, Option(metavar="N", help="1 or 2.")]
BlockSize = Annotated[
    int | None, Option(metavar="FRAMES", help="Frames for each callback. [default: 10 ms]")
]
Buffer = Annotated[
    float, Option(metavar="MS", help="How late a thread may wake with no gap. More adds delay.")
]
Conceal = Annotated[str, Option(metavar="WHAT", help="What replaces a late hop: input or silence.")]
Worker = Annotated[
    bool | None,
    Option(
        "--worker/--no-worker",
        help="Process outside the callback, for some more delay. [default: if needed]",
    ),
]
Record = Annotated[Path | None, Option(metavar="FILE", help="Also save the result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the recording if it exists.")]
Duration = Annotated[float | None, Option(metavar="S", help="Stop after so many seconds.")]


def command(
    input_device: Input = None,
    output_device: Output = None,
    virtual_mic: VirtualMic = False,
    model: options.Model = None,
    backend: options.Backend = "auto",
    gpu: options.Gpu = 0,
    precision: options.Precision = "fp32",
    atten_limit: options.AttenLimit = None,
    post_filter: options.PostFilter = False,
    link_channels: options.LinkChannels = False,
    keep_quiet_speech: options.KeepQuietSpeech = False,
    safeguards: options.Safeguards = True,
    plugins: options.Plugins = None,
    chain_file: options.ChainFile = None,
    sample_rate: Rate = None,
    channels: Channels = 1,
    block_size: BlockSize = None,
    buffer_ms: Buffer = USUAL_BUFFER_MS,
    conceal: Conceal = "input",
    worker: Worker = None,
    record: Record = None,
    overwrite: Overwrite = False,
    duration: Duration = None,
    as_json: options.Json = False,
) -> None:
    """Denoise a microphone, into a device or a virtual microphone."""
    if duration is not None and not duration > 0:
        raise UsageError(f"--duration must be more than 0 seconds, not {duration:g}")
    _silence_libraries()
    with ExitStack() as opened:
        recording = opened.enter_context(Recording(record, overwrite)) if record else None
        stopping = StopRequests()
        denoiser_options: dict[str, Any] = {"backend": backend, "gpu": gpu, "precision": precision}
        chain = chain_from(plugins, chain_file, model=model, **denoiser_options)
        if chain is None:
            denoiser_options["model"] = usable_model(model)
        elif (runner := Runner(chain)).denoises:
            runner.settings.model = usable_model(model)
        live = Live(
            chain,
            input_device,
            output_device,
            virtual_mic,
            sample_rate=sample_rate,
            channels=channels,
            block_size=block_size,
            buffer_ms=buffer_ms,
            conceal=conceal,
            worker=worker,
            keep_audio=recording is not None,
            atten_limit_db=atten_limit,
            post_filter=post_filter,
            link_channels=link_channels,
            keep_quiet_speech=keep_quiet_speech,
            safeguards=safeguards,
            **({} if chain else denoiser_options),
        )
        opened.enter_context(_closed_in_time(live))
        stopping.defer()
        _announce(live.stats, virtual_mic)
        if recording:
            recording.start(live)
            opened.callback(recording.finish)
        opened.callback(lambda: _report(live.stats, as_json))
        _run(live, duration or math.inf, recording, stopping)
    if stopping.exit_status:
        raise Exit(stopping.exit_status)


def _run(live: Live, seconds: float, recording: Recording | None, stopping: StopRequests) -> None:
    deadline = time.monotonic() + seconds - live.stats.hops / 100
    with suppress(OSError), ExitStack() as view:  # The terminal may be closed under the view.
        update = view.enter_context(_view(live))
        while (left := deadline - time.monotonic()) > 0 and not stopping.asked_to_stop and update():
            live.wait(min(left, _REDRAW_SECONDS))
            if recording:
                recording.catch_up()
            if stopping.asked_to_suspend:
                view.close()  # This hands the terminal back first.
                stopping.suspend()
                update = view.enter_context(_view(live))  # A background job gets no view.


def _view(live: Live) -> AbstractContextManager[Callable[[], bool]]:
    if in_foreground():
        from anr.cli import live_view

        return live_view.shown(live)
    return nullcontext(lambda: True)


def _announce(stats: LiveStats, virtual_mic: bool) -> None:
    model = f" with {stats.model} on {stats.backend}" if stats.model else ""
    console.say(f"anr: {stats.input} → {stats.output}{model}, {stats.latency_ms:.0f} ms of delay")
    if stats.input == f"{stats.output}.monitor":
        log.warning("the output will feed back into its own monitor; choose another output")
    elif not (
        virtual_mic
        or stats.input.endswith(".monitor")
        or re.search("head(phone|set)", stats.output, re.IGNORECASE)
    ):
        log.warning(
            "loudspeakers will feed back into the microphone; wear headphones, or use --virtual-mic"
        )


def _report(stats: LiveStats, as_json: bool) -> None:
    with suppress(OSError):
        if as_json:
            print(json.dumps(asdict(stats)), flush=True)
        else:
            console.say(f"anr: {stats.hops} hops, {stats.late_hops} late, {stats.xruns} xruns")


@contextmanager
def _closed_in_time(live: Live) -> Iterator[None]:
    """A hung GPU driver or plugin cannot be closed, and must not keep the program from ending."""

    def leave() -> None:
        console.error(failure or "closing takes too long; a driver or a plugin hangs")
        os._exit(1)

    failure = ""
    try:
        yield
    except Error as error:
        failure = str(error)
        raise
    finally:
        watchdog = threading.Timer(_CLOSING_SECONDS, leave)
        watchdog.daemon = True
        watchdog.start()
        live.close()


def _silence_libraries() -> None:
    """Hide what ALSA, JACK and PortAudio print, which would flood a log and garble the view."""
    if not log.isEnabledFor(logging.INFO):
        encoding = sys.stderr.encoding
        sys.stderr = open(os.dup(2), "w", 1, encoding, "backslashreplace")  # noqa: SIM115
        console.discard(2)
