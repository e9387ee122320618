"""Knows the files that anr 0.1.0 denoised in place.

That release left no marks, only a hash of a file's name, size and time together with the settings.
To know such a file under other settings, those that it is likely to have had are tried in turn.
"""

import itertools
import os
from functools import cache
from pathlib import Path

from anr.files import ledger

_MODELS = (
    "383cef9102105e56141e02275a2e372a5dd593ad7db6e77c49fe0da26a2e7f2c",  # dfn3
    "c9afaad05a7411d61cd9c9e6c4a2b2ef6425d6191bb20dc297bbbd573a48655d",  # dfn3-ll
    None,  # spectral
)
"""The digests that the release gave its models."""
_LIMITS = (None, *map(float, [*range(1, 61), 70, 80, 90, 100]))
_PRESETS = (
    "highpass:hz=100 denoise gate:range_db=15,threshold_db=-55 "
    "compressor:makeup_db=4,ratio=3,threshold_db=-20 limiter:lookahead_ms=1",
    "highpass:hz=70 denoise:atten_limit_db=30,link_channels=1 "
    "compressor:attack_ms=10,makeup_db=6,ratio=2.5,release_ms=200,threshold_db=-22 "
    "limiter:ceiling_db=-1.5",
    "highpass:hz=60 denoise:atten_limit_db=12,keep_quiet_speech=1 limiter:lookahead_ms=2",
)
"""The stages that call, podcast and speech-recognition had."""
_SUBTYPES = ("PCM_16", "PCM_24", "FLOAT")


def settings_of(
    names: list[Path], file: os.stat_result, book: ledger.Ledger, current: str, model: object
) -> str | None:
    """The settings with which `book` has that file as denoised in place, if it does."""
    for path in names if book.records else ():
        if path.is_relative_to(book.root):
            facts = ledger.facts(str(path.relative_to(book.root)), file, file)
            for settings in (current, *_likely_settings(model, path.suffix[1:].lower())):
                if ledger.digest(settings + facts) in book.records:
                    return settings
    return None


@cache
def _likely_settings(current_model: object, extension: str) -> list[str]:
    switch, plain = (False, True), (None, False, False, False)
    presets = [(*plain, *((stage, "") for stage in stages.split())) for stages in _PRESETS]
    sounds = [*itertools.product(_LIMITS, switch, switch, switch), *presets]
    formats = list(itertools.product((None, extension), (None, *_SUBTYPES)))
    choices = [
        *itertools.product(sounds, formats[:1]),
        *itertools.product([plain, *presets], formats),
    ]
    return [
        repr(((model, precision, *sound), kind, subtype, None))
        for model in dict.fromkeys((current_model, *_MODELS))
        for precision in ("fp32", "fp16")
        for sound, (kind, subtype) in choices
    ]
