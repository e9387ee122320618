"""The speed of a chain, on the back end and at the sizes at which its denoiser was measured."""

from collections.abc import Iterator

from anr.bench import files, latency
from anr.bench.check import CHECKED_HOPS, finite_snr, reference_backend
from anr.bench.results import Files, Result
from anr.bench.signals import looped_speech
from anr.bench.suite import Mode, Sizes
from anr.host.chain import Chain
from anr.host.denoiser import Denoiser
from anr.host.runner import Runner
from anr.model.constants import HOP, SAMPLE_RATE
from anr.native import Floats


def run(mode: Mode, stages: Chain, denoiser: Denoiser, sizes: Sizes) -> Iterator[Result]:
    """The SNR is reported but has no bound, as a gate or a plugin may magnify any difference."""
    name = f"{denoiser.backend} + chain"
    backend = reference_backend(denoiser)
    options = Runner(denoiser).settings.options
    with (
        Chain(stages.plugins, denoiser.model, denoiser.backend, **vars(options)) as chain,
        Chain(stages.plugins, denoiser.model, backend) as reference,
    ):

        def compare(noisy: Floats, clean: Floats) -> float | None:
            frames = min(CHECKED_HOPS * HOP, len(clean))
            with reference.stream(rate, block_size=block_size) as stream:
                expected = stream.flush(noisy[: frames + stream.latency])[stream.latency :]
            return finite_snr(expected[:frames], clean[:frames]) if clean[:frames].any() else None

        rate, block_size = Runner(chain).framing if mode is Mode.LATENCY else (SAMPLE_RATE, None)
        if mode is Mode.LATENCY:
            yield from latency.measure(name, Runner(chain), sizes.hops, sizes.paced_hops, compare)
        else:
            noisy = looped_speech(round(sizes.seconds * SAMPLE_RATE))
            clean, wall = files.median_run(lambda: chain.process(noisy, SAMPLE_RATE))
            yield Files(
                name, 1, float(sizes.seconds), wall, sizes.seconds / wall, compare(noisy, clean)
            )
