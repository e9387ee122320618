"""`anr demo`. tools/make-demo-sample makes its sample."""

import io
import itertools
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from typer import Option

import anr
from anr.cli import console, fallback, options
from anr.errors import Error
from anr.model import load
from anr.processing.samples import Samples
from anr.system.files import write_atomically

_SAMPLE = Path(__file__).with_name("demo.flac")
_NOISE_ONLY_SECONDS = (0.2, 0.7)


def command(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the two files.")
    ] = Path("anr-demo"),
    model: options.Model = None,
    backend: options.Backend = "auto",
    gpu: options.Gpu = 0,
    precision: options.Precision = "fp32",
    as_json: options.Json = False,
) -> None:
    """Denoise a short sample of speech, and write it before and after."""
    model = load.model_name(fallback.usable_model(model))
    with tempfile.TemporaryDirectory() as folder:
        denoised, started = Path(folder, "after.wav"), time.perf_counter()
        anr.denoise_file(_SAMPLE, denoised, model, backend, gpu=gpu, precision=precision)
        elapsed = time.perf_counter() - started
        (noisy, rate), (clean, _) = (soundfile.read(f, dtype="int16") for f in (_SAMPLE, denoised))
    result = {
        "model": model,
        "audio_seconds": round(len(noisy) / rate, 2),
        "elapsed_seconds": round(elapsed, 3),
        "noise_lowered_db": round(_noise_level(noisy, rate) - _noise_level(clean, rate), 1),
        "before": str(_save(output, "before", noisy, rate)),
        "after": str(_save(output, "after", clean, rate)),
    }
    text = (
        "Denoised {audio_seconds:.1f} s of speech with {model} in {elapsed_seconds:.2f} s, "
        "start-up included.\nThe noise ahead of the first word fell by {noise_lowered_db:.0f} dB.\n"
        "  before: {before}\n  after:  {after}\n"
        "Now try a recording of your own: anr denoise noisy.wav -o clean.wav"
    )
    print(json.dumps(result) if as_json else console.printable(text.format_map(result)))


def _noise_level(audio: Samples, rate: int) -> float:
    """The level before the first word, in dB above the rounding noise of 16-bit samples."""
    start, end = (round(seconds * rate) for seconds in _NOISE_ONLY_SECONDS)
    return float(10 * np.log10(1 + 12 * np.mean(np.square(audio[start:end], dtype=float))))


def _save(folder: Path, stem: str, audio: Samples, rate: int) -> Path:
    """Save under the first name that is free or has this audio already. No file is replaced."""
    wav = io.BytesIO()
    soundfile.write(wav, audio, rate, "PCM_16", format="WAV")
    data = wav.getvalue()
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    paths = (folder / f"{name}.wav" for name in names)
    try:
        path = next(path for path in paths if not os.path.lexists(path) or _holds(path, data))
        if not path.exists():
            write_atomically(path, data)
    except OSError as error:
        raise Error(
            f"cannot write into {folder}: {error.strerror}; choose another with -o DIR"
        ) from None
    return path


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
