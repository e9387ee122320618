"""Converts users' arrays to the float32 that the shim takes, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anr import native
from anr.errors import AudioError
from anr.native import Floats, lib
from anr.processing.options import MAX_CHANNELS

Samples = NDArray[Any]
"""`(frames,)` or `(frames, channels)`, in float32, float64, int16 or int32."""

_FLOAT32 = np.dtype(np.float32)
_FULL_SCALE = {"f4": 1, "f8": 1, "i2": 2**15, "i4": 2**31}


def checked(audio: object) -> Samples:
    """The argument as an array of a shape and type that anr takes."""
    try:
        array = np.asarray(audio)
    except (ValueError, TypeError) as error:
        raise AudioError(f"the audio is not an array of samples: {error}") from None
    if array.dtype != _FLOAT32 and array.dtype.str[1:] not in _FULL_SCALE:
        raise AudioError(f"samples must be float32, float64, int16 or int32, not {array.dtype}")
    if array.ndim not in (1, 2):
        raise AudioError(f"audio must be (frames,) or (frames, channels), not {array.shape}")
    if not 1 <= channel_count(array) <= MAX_CHANNELS:
        raise AudioError(
            f"audio of shape {array.shape} has {channel_count(array)} channels, and anr takes 1 to "
            f"{MAX_CHANNELS}; arrays are (frames, channels), so this one may need transposing"
        )
    return array


def checked_block(block: object, channels: int, block_size: int = 1) -> Samples:
    """The argument as an array that a stream with those channels and that block size takes."""
    array = checked(block)
    if channel_count(array) != channels:
        raise AudioError(
            f"a block of shape {array.shape} does not fit this stream, which takes "
            f"(frames, {channels})"
        )
    if len(array) % block_size:
        raise AudioError(
            f"a block of {len(array)} frames is no multiple of this stream's block_size, "
            f"{block_size}; pass a short last block to flush()"
        )
    return array


def channel_count(audio: Samples) -> int:
    return int(audio.shape[1]) if audio.ndim == 2 else 1


def to_float(audio: Samples) -> Floats:
    """C-contiguous float32 at a full scale of 1, copied only if need be."""
    if audio.dtype == _FLOAT32 and audio.flags.c_contiguous and audio.flags.aligned:
        return audio
    with np.errstate(over="ignore"):  # What overflows is refused later, with its position.
        converted = audio.astype(_FLOAT32, order="C")
    if audio.dtype.kind == "i":
        converted /= _FULL_SCALE[audio.dtype.str[1:]]
    return converted


def from_float(audio: Floats, dtype: np.dtype[Any]) -> Samples:
    """Integers are rounded, and clipped so that they never wrap."""
    if dtype.kind == "f":
        return audio.astype(dtype, copy=False)
    scale = _FULL_SCALE[dtype.str[1:]]
    scaled = np.multiply(audio, scale, dtype=np.float32 if dtype.itemsize == 2 else np.float64)
    converted: Samples = np.clip(np.rint(scaled, out=scaled), -scale, scale - 1, out=scaled)
    return converted.astype(dtype)


def refuse_bad_samples(audio: Floats, place: str = "", first_frame: int = 0) -> None:
    """Raise if a sample is NaN, infinite or absurdly large. `place` follows its position."""
    index = lib.shim_find_bad_sample(native.floats(audio), audio.size)
    if index >= 0:
        frame, channel = divmod(index, channel_count(audio))
        where = f"frame {first_frame + frame}" + (f", channel {channel}" if audio.ndim == 2 else "")
        raise AudioError(
            f"the sample at {where}{place} is {audio.flat[index]:g}; samples must be finite and "
            f"within ±{lib.SHIM_MAX_SAMPLE:,} (full scale is ±1)"
        )


def refuse_bad_clips(clips: Sequence[Floats]) -> None:
    for index, clip in enumerate(clips):
        refuse_bad_samples(clip, f" of clip {index}" if len(clips) > 1 else "")
