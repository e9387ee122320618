"""Where the audio comes from and goes to, and in which format."""

from contextlib import suppress
from dataclasses import dataclass

from anr.errors import DeviceError, UsageError
from anr.live import devices, portaudio, pulse, virtual_mic
from anr.live.devices import Choice, Device, Side
from anr.live.settings import LiveOptions
from anr.model.constants import SAMPLE_RATE
from anr.processing.processor import Format


@dataclass
class End:
    """One side of the route."""

    side: Side
    device: Device
    """What PortAudio opens."""
    target: str | None = None
    """The sound server's device behind it, if a certain one is meant."""
    follows_default: bool = False
    """The target is the server's default microphone, unless that is our own."""

    @property
    def name(self) -> str:
        return self.target or self.device.name

    @property
    def kind(self) -> pulse.Kind:
        return devices.KINDS[self.side]

    def find_target(self) -> str:
        """The server's index of the device that this end belongs on now."""
        present = {found["Name"]: found for found in pulse.objects(f"{self.kind}s")}
        if self.follows_default:
            real = [
                name
                for name, source in present.items()
                if name not in virtual_mic.OWN_SOURCES and not pulse.is_monitor(source)
            ]
            wishes = (pulse.default("source"), self.target, *real)
            self.target = next((name for name in wishes if name in real), None)
        if self.target not in present:
            raise DeviceError(
                f"the sound server has no {self.target or 'microphone'}; plug it in, or choose "
                f"another {self.side} from `anr devices`"
            )
        return present[self.target]["#"]


@dataclass(frozen=True)
class Route:
    input: End
    output: End
    input_format: Format
    output_format: Format
    duplex: bool
    """Whether the two share a clock, and so one stream."""

    @property
    def aimed_ends(self) -> list[End]:
        return [end for end in (self.input, self.output) if end.target or end.follows_default]


def find_route(
    input_choice: Choice, output_choice: Choice, to_virtual_mic: bool, options: LiveOptions
) -> Route:
    if to_virtual_mic and output_choice is not None:
        raise UsageError("the virtual microphone is the output; name no other beside it")
    listed = devices.listed()
    source = _end(listed, "input", input_choice)
    if to_virtual_mic:
        if source.target in virtual_mic.OWN_SOURCES:
            raise UsageError(f"{source.target} would feed itself; choose a real microphone")
        source.follows_default = source.target is None and source.device.is_gateway
        sink = End("output", devices.gateway(listed, "output"), virtual_mic.SINK)
    else:
        sink = _end(listed, "output", output_choice)

    channels = options.channels
    # A mono voice belongs in both ears.
    output_channels = channels if to_virtual_mic else min(2, sink.device.outputs)
    if output_channels < channels:
        raise DeviceError(f"{sink.name} has one channel; use one, or choose another output")
    asked = options.sample_rate
    rate = _rate(source, channels, [asked] if asked else [SAMPLE_RATE, source.device.sample_rate])
    output_rate = _rate(sink, output_channels, [rate, SAMPLE_RATE, sink.device.sample_rate])
    block = options.block_size or round(rate / 100)
    output_block = max(1, round(block * output_rate / rate))
    return Route(
        source,
        sink,
        Format(rate, channels, block, block),
        Format(output_rate, output_channels, output_block, output_block),
        rate == output_rate and _share_a_clock(source.device, sink.device),
    )


def _end(listed: list[Device], side: Side, choice: Choice) -> End:
    device = devices.choose(listed, side, choice)
    if device.api == devices.SERVER:
        return End(side, devices.gateway(listed, side), device.name)
    return End(side, device)


def _rate(end: End, channels: int, wishes: list[int]) -> int:
    """The first of the rates that the device takes."""
    sounddevice = portaudio.load()
    check = getattr(sounddevice, f"check_{end.side}_settings")
    for rate in wishes:
        with suppress(sounddevice.PortAudioError):
            check(end.device.index, channels, "float32", samplerate=rate)
            return rate
    raise DeviceError(
        f"{end.name} cannot be opened with {channels} channel(s) at {wishes[0]} Hz; it has "
        f"{end.device.channels(end.side)} at {end.device.sample_rate} Hz, unless it is busy or gone"
    )


def _share_a_clock(source: Device, sink: Device) -> bool:
    """ALSA's plugins may join any two cards under one name, so only a card's own name counts."""
    if source.on_jack and sink.on_jack:
        return True
    return source == sink and (source.api != "ALSA" or "(hw:" in source.name)
