"""The options that `anr live` and `anr service install` share, and the session that they give."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any

from typer import Option

from anr.cli import options
from anr.cli.chain_options import chain_from
from anr.cli.fallback import usable_model
from anr.errors import DeviceError, UsageError
from anr.host.chain import Chain
from anr.host.denoiser import Denoiser
from anr.host.runner import Runner
from anr.live.graph import Graph
from anr.live.route import End, Route, find_route
from anr.live.session import Direction, Session
from anr.live.settings import USUAL_BUFFER_MS, LiveOptions
from anr.live.virtual import DEVICES, VirtualDevice
from anr.processing.options import StreamOptions

_DEVICE = "An index or part of a name from `anr devices`. [default: the system's]"

Input = Annotated[str | None, Option("--input", "-i", metavar="DEV", help=_DEVICE)]
Output = Annotated[str | None, Option("--output", "-o", metavar="DEV", help=_DEVICE)]
Microphone = Annotated[
    bool,
    Option(
        "--virtual-mic/--no-virtual-mic",
        help="Make a microphone that browsers and call apps can pick.",
    ),
]
Speaker = Annotated[
    bool, Option("--virtual-speaker", help="Make a speaker that denoises the far side of a call.")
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
    float, Option(metavar="MS", help="Audio held ready for a late thread. More adds delay.")
]
Conceal = Annotated[str, Option(metavar="WHAT", help="What replaces a late hop: input or silence.")]
Worker = Annotated[
    bool | None,
    Option(
        "--worker/--no-worker",
        help="Process outside the callback, for some more delay. [default: if needed]",
    ),
]


@dataclass
class Setup:
    """The service stores these under the same names."""

    input: Input = None
    output: Output = None
    virtual_mic: Microphone = False
    virtual_speaker: Speaker = False
    model: options.Model = None
    backend: options.Backend = "auto"
    gpu: options.Gpu = 0
    precision: options.Precision = "fp32"
    atten_limit_db: options.AttenLimit = None
    post_filter: options.PostFilter = False
    link_channels: options.LinkChannels = False
    keep_quiet_speech: options.KeepQuietSpeech = False
    safeguards: options.Safeguards = True
    plugins: options.Plugins = None
    chain_file: options.ChainFile = None
    sample_rate: Rate = None
    channels: Channels = 1
    block_size: BlockSize = None
    buffer_ms: Buffer = USUAL_BUFFER_MS
    conceal: Conceal = "input"
    worker: Worker = None

    def find_routes(self, input: End | None = None, output: End | None = None) -> list[Route]:
        """The microphone's comes first. An end that is given takes the place of its option."""
        source, sink = input or self.input, output or self.output
        live = LiveOptions(**self._those_of(LiveOptions))
        if not (self.virtual_mic and self.virtual_speaker):
            if self.virtual_speaker:
                return [find_route(source, sink, "speaker", live)]
            return [
                find_route(source, sink, "microphone" if self.virtual_mic else "playback", live)
            ]
        microphone = find_route(source, None, "microphone", live)
        if microphone.input.name.endswith(".monitor"):
            raise UsageError(
                f"the far side could reach the microphone through {microphone.input.name}; "
                "choose a real microphone"
            )
        speaker = find_route(None, sink, "speaker", live)
        speaker.beside = microphone
        return [microphone, speaker]

    def open_source(self) -> Chain | Denoiser:
        chosen: dict[str, Any] = {"gpu": self.gpu, "precision": self.precision}
        chain = chain_from(
            self.plugins, self.chain_file, model=self.model, backend=self.backend, **chosen
        )
        if chain is None:
            return Denoiser(usable_model(self.model), self.backend, **chosen)
        if (runner := Runner(chain)).denoises:
            runner.settings.model = usable_model(self.model)
        return chain

    def claim_devices(
        self, routes: list[Route], opened: ExitStack, permanent: bool
    ) -> dict[str, VirtualDevice]:
        """By purpose. Permanent ones are made at once, for the programs that start at login."""
        devices: dict[str, VirtualDevice] = {
            route.purpose: opened.enter_context(DEVICES[route.purpose](self.channels, permanent))
            for route in routes
            if route.purpose in DEVICES
        }
        for device in devices.values() if permanent else []:
            with suppress(DeviceError):  # The session tries again, and says why it waits.
                device.provide(Graph.read())
        return devices

    def open_session(
        self,
        routes: list[Route],
        devices: dict[str, VirtualDevice],
        opened: ExitStack,
        keep_audio: bool = False,
    ) -> Session:
        """No device is opened until each direction's supervisor is started."""
        source = self.open_source()
        opened.enter_context(source)
        chosen = self._those_of(LiveOptions) | self._those_of(StreamOptions)
        directions = []
        for route in routes:
            keeps = keep_audio and route is routes[0]
            direction = Direction(
                source, route, devices.get(route.purpose), keep_audio=keeps, **chosen
            )
            directions.append(opened.enter_context(direction))
        return Session(directions)

    def _those_of(self, group: type[LiveOptions | StreamOptions]) -> dict[str, Any]:
        names = {field.name for field in fields(group)}
        return {name: value for name, value in asdict(self).items() if name in names}


def taking_setup(**defaults: object) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command an option for each field of `Setup`, in place of its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared = inspect.signature(Setup).parameters
        _, *own = inspect.signature(command).parameters.values()

        def with_setup(**values: Any) -> None:
            command(Setup(**{name: values.pop(name) for name in shared}), **values)

        first = [p.replace(default=defaults.get(name, p.default)) for name, p in shared.items()]
        vars(with_setup)["__signature__"] = inspect.Signature([*first, *own])
        with_setup.__annotations__ = {p.name: p.annotation for p in (*first, *own)}
        with_setup.__name__, with_setup.__doc__ = command.__name__, command.__doc__
        return with_setup

    return decorate
