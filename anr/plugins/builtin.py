"""The denoiser and the built-in effects, whose parameters are in the order of native/effects/."""

import math
from collections.abc import Mapping

from anr.native import lib
from anr.plugins.kind import Kind, StageContext, controls
from anr.plugins.parameter import Parameter, yes_and_no
from anr.processing.options import USUAL_POST_FILTER, StreamOptions
from anr.processing.processor import Format, Processor


class Denoise(Kind):
    standard = "built-in"
    name = "denoise"
    summary = "The denoiser"
    parameters = (
        Parameter(
            "atten_limit_db",
            math.inf,
            0,
            summary="The most that noise is lowered",
            words={"none": math.inf},
        ),
        Parameter(
            "post_filter",
            0,
            0,
            1,
            "How much further very noisy bins are lowered",
            words=yes_and_no(USUAL_POST_FILTER),
        ),
        Parameter.switch("link_channels", False, "Treat all channels alike", fixed=True),
        Parameter.switch("keep_quiet_speech", False, "Raise quiet input for the model", fixed=True),
        Parameter.switch(
            "safeguards", True, "Protect the model from input it fails on", fixed=True
        ),
    )

    def open(self, context: StageContext, values: Mapping[str, float]) -> Processor:
        return context.open_denoiser(self.options(values))

    @staticmethod
    def options(values: Mapping[str, float]) -> StreamOptions:
        limit, strength = values["atten_limit_db"], values["post_filter"]
        return StreamOptions(
            None if limit == math.inf else limit,
            bool(strength) if strength in (0, USUAL_POST_FILTER) else strength,
            bool(values["link_channels"]),
            bool(values["keep_quiet_speech"]),
            bool(values["safeguards"]),
        )

    @staticmethod
    def changes(old: StreamOptions, new: StreamOptions) -> dict[str, object]:
        """The options that differ. An option has the same name as its parameter."""
        return {
            name: value
            for name, value in vars(new).items()
            if repr(value) != repr(getattr(old, name))  # True and 1 are different strengths.
        }


class Effect(Kind):
    standard = "built-in"

    def __init__(self, name: str, summary: str, *parameters: Parameter) -> None:
        self.name, self.summary, self.parameters = name, summary, parameters

    def open(self, context: StageContext, values: Mapping[str, float]) -> Processor:
        return _EffectProcessor(self, context.format, values)


class _EffectProcessor(Processor):
    def __init__(self, effect: Effect, audio_format: Format, values: Mapping[str, float]) -> None:
        super().__init__(audio_format)
        initial = controls(effect.parameters, values)
        name = effect.name.encode()
        self._attach(lib.shim_effect_create(name, audio_format.to_native(), initial, len(initial)))


DENOISE = Denoise()

KINDS: tuple[Kind, ...] = (
    DENOISE,
    Effect("gain", "Raises or lowers the level", Parameter("db", 0, -120, 60, "The change")),
    Effect(
        "highpass",
        "Removes rumble, at 12 dB an octave",
        Parameter("hz", 80, 1, 20_000, "Where it is 3 dB down"),
    ),
    Effect(
        "gate",
        "Lowers the pauses between words",
        Parameter("threshold_db", -50, -120, 0, "The peak level that opens it"),
        Parameter("range_db", 80, 0, 120, "How far it lowers a pause"),
        Parameter("attack_ms", 2, 0, 1000, "The time it takes to open"),
        Parameter("hold_ms", 250, 0, 10_000, "How long it stays open after the last loud sample"),
        Parameter("release_ms", 150, 0, 10_000, "The time it takes to close"),
    ),
    Effect(
        "compressor",
        "Evens out loud and quiet speech",
        Parameter("threshold_db", -18, -80, 0, "The peak level above which it acts"),
        Parameter("ratio", 3, 1, 100, "Decibels in for each decibel out, above the threshold"),
        Parameter("knee_db", 6, 0, 40, "The width of the bend around the threshold"),
        Parameter("attack_ms", 5, 0, 1000, "The time constant of lowering the gain"),
        Parameter("release_ms", 120, 0, 10_000, "The time constant of raising it again"),
        Parameter("makeup_db", 0, -40, 40, "A gain that follows the compression"),
    ),
    Effect(
        "limiter",
        "Keeps every sample under a ceiling, without clipping",
        Parameter("ceiling_db", -1, -60, 0, "The highest peak level that leaves it"),
        Parameter("lookahead_ms", 5, 0, 100, "How early it acts, and so its latency", fixed=True),
        Parameter("release_ms", 60, 0, 10_000, "The time constant of raising the gain again"),
    ),
    Effect(
        "leveler",
        "Brings loud and quiet speakers to one level, and leaves the pauses down",
        Parameter("target_db", -23, -60, 0, "The RMS level that speech is brought to"),
        Parameter("max_gain_db", 30, 0, 60, "The most that it raises or lowers"),
        Parameter("threshold_db", -58, -120, 0, "The RMS level under which nothing is speech"),
        Parameter("rise_db_per_s", 50, 1, 200, "How fast the gain rises during quiet speech"),
        Parameter("lookahead_ms", 5, 0, 100, "How early it acts, and so its latency", fixed=True),
    ),
)
