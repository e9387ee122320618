"""What every sort of plugin offers to a chain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from anr import native
from anr.errors import PluginError
from anr.native import ffi, lib
from anr.plugins.parameter import Parameter
from anr.processing.options import StreamOptions
from anr.processing.processor import Format, Processor


@dataclass(frozen=True)
class Setting:
    """Where a plugin is to run."""

    format: Format
    gpu: int
    backend: str
    open_denoiser: Callable[[StreamOptions], Processor]


class Kind(ABC):
    """A plugin that has been found, from which any number of processors can be opened."""

    standard: str
    """`built-in`, `ladspa`, `lv2`, `python` or `onnx`."""
    name: str
    """What a chain calls it."""
    summary: str
    parameters: Sequence[Parameter]
    """At 48 kHz."""
    obstacle = ""
    """Why it cannot run in anr, if it cannot."""

    def parameters_at(self, sample_rate: int) -> Sequence[Parameter]:
        """The same parameters, some of which may have a range that follows the sample rate."""
        return self.parameters

    def details(self) -> dict[str, object]:
        """Further facts for `anr plugins describe`."""
        return {}

    def fingerprint(self) -> str:
        """Changes when what stands behind the name does."""
        return ""

    @abstractmethod
    def open(self, setting: Setting, values: Mapping[str, float]) -> Processor:
        """A processor with the setting's channels, at whatever rate and block size it needs.

        `values` has every parameter, and the id of each is its place in `parameters`.
        """


def controls(parameters: Sequence[Parameter], values: Mapping[str, float]) -> native.Pointer:
    """The parameters as an array of `shim_control`."""
    return ffi.new("shim_control[]", [(values[p.name], p.integer) for p in parameters])


class Copies(Processor):
    """As many copies of a plugin with fixed inputs and outputs as it takes to serve the channels.

    `open_copy` gets the number of channels that a copy must have.
    """

    def __init__(
        self, channels: int, inputs: int, outputs: int, open_copy: Callable[[int], Processor]
    ) -> None:
        first = open_copy(max(inputs, outputs))
        super().__init__(replace(first.format, channels=channels))
        self._copies = [self._cleanup.enter_context(first)]
        while len(self._copies) * min(inputs, outputs) < channels:
            self._copies.append(self._cleanup.enter_context(open_copy(first.format.channels)))
        self.realtime_safe = first.realtime_safe
        handles = [copy.handle for copy in self._copies]
        handle = lib.shim_channel_adapter_create(handles, len(handles), inputs, outputs, channels)
        self._attach(native.created(handle, PluginError))

    def failure(self) -> BaseException:
        return self._copies[int(lib.shim_channel_adapter_failed_copy(self.handle))].failure()
