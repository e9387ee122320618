"""Each file of wav-samples gives the reading that its README lists, or a clear refusal."""

import re

import numpy as np
import pytest
import soundfile

import anr
from tests.files.helpers import chunks, copy, read
from tests.support import data
from tests.support.signals import snr

ROW = re.compile(r"^\| (\S+\.\w+) \| (\w+) \| (\S+) \| (\S+) \| (.*?) \|", re.MULTILINE)
REFUSED = {"no-data": "truncated", "incomplete-chunk": "truncated"}
REFUSED |= {f"5S-{bits}bit": f"{bits}-bit samples" for bits in (36, 45, 53, 64)}
WARNED = {
    "early-eof.wav": "236 frames of the 4,410",
    "truncated.wav": "12,000 frames of the 24,000",
    "sizes-zero.wav": "all were read",
    "inconsistent.wav": "contradicts",
}


def test_every_listed_file(tmp_path, caplog):
    folder = data.shared("wav-samples")
    rows = ROW.findall((folder / "README.md").read_text())
    assert len(rows) == 59
    tone = read(folder / "made" / "plain.wav")
    for name, rate, channels, frames, by_soundfile in rows:
        (source,) = folder.glob(f"*/{name}")
        target = tmp_path / f"{name}.wav"
        caplog.clear()
        if causes := [cause for part, cause in REFUSED.items() if part in name]:
            with pytest.raises(anr.AudioError, match=causes[0]):
                copy(source, target)
            assert not target.exists()
            continue
        audio = read(copy(source, target, subtype="DOUBLE"))
        assert soundfile.info(target).samplerate == int(rate), name
        assert audio.shape == (int(frames), int(channels)), name
        if by_soundfile == "ok":
            np.testing.assert_allclose(audio, read(source), atol=1e-5, err_msg=name)
        elif "4byte" in name:
            assert (audio.ravel() * 2**23).tolist() == [-96, 23052, 8388607, -8360672]
        else:
            assert snr(tone, audio) > 20, name
        expected = [text for part, text in WARNED.items() if name.endswith(part)]
        assert len(caplog.messages) == len(expected), name
        assert all(text in caplog.text for text in expected), name


@pytest.mark.parametrize(
    "name",
    ["made/bwf", "hound/pro_tools_bext", "hound/reaper_bext", "hound/wav_agent_bext"],
)
def test_a_broadcast_wav_keeps_every_chunk(name, tmp_path):
    source = data.shared("wav-samples", f"{name}.wav")
    before, after = chunks(source), chunks(copy(source, tmp_path / "out.wav"))
    assert b"bext" in after
    assert after.pop(b"fmt ") == before.pop(b"fmt ")[:16]
    assert after == {name: body for name, body in before.items() if name.lower() != b"junk"}
