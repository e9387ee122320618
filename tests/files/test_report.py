"""The report, in a real browser."""

import base64
import html
import io
import json
import re
import subprocess

import numpy as np
import pytest
import soundfile

import anr
from anr.files import report
from anr.files.formats.base import Description
from tests.files.helpers import QUICK, program, read, write
from tests.support.command import run_anr
from tests.support.signals import snr, speech_like

HOSTILE = """<img src=x onerror="document.title='hacked'">'$name${x}&amp;<!--<script>.wav"""

PROBE = """<script>
addEventListener("load", () => {
  const [before, after] = document.querySelectorAll("audio");
  after.currentTime = 0.5;
  document.getElementById("hear-before").click();
  const ink = [...document.images].map((image) => {
    const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return canvas.getImageData(0, 0, image.naturalWidth, 100).data.reduce((a, b) => a + b);
  });
  document.body.textContent = JSON.stringify({
    title: document.title, heading: document.querySelector("h1").textContent, ink,
    durations: [before.duration, after.duration], position: before.currentTime,
    hidden: [before.hidden, after.hidden], fetched: performance.getEntriesByType("resource").length,
  });
});
</script>"""


MOVE_SLIDER = """<script>
const made = [], RealBlob = Blob;
Blob = class extends RealBlob {
  constructor(parts, options) { super(parts, options); made.push(parts[0]); }
};
addEventListener("load", () => {
  const [after, slider] = ["after", "limit"].map((id) => document.getElementById(id));
  const first = slider.value;
  after.currentTime = 0.25;
  slider.value = POSITION;
  slider.dispatchEvent(new Event("input"));
  after.addEventListener("loadedmetadata", () => {
    document.body.textContent = JSON.stringify({
      first, flag: document.getElementById("flag").textContent, position: after.currentTime,
      duration: after.duration, samples: [...made[0].slice(22)],
    });
  });
});
</script>"""


def in_browser(page, folder, *flags):
    """What the page's probe has left in its body."""
    (folder / "probed.html").write_text(page)
    browser = [program("chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    browser += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", *flags]
    browser += [f"--user-data-dir={folder / 'profile'}", (folder / "probed.html").as_uri()]
    dom = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=200).stdout
    return json.loads(html.unescape(re.search(r"<body.*?>(.*)</body>", dom, re.DOTALL)[1]))


def players(page):
    sounds = re.findall(r'src="data:audio/wav;base64,(.*?)"', page)
    return [soundfile.read(io.BytesIO(base64.b64decode(s)), always_2d=True)[0] for s in sounds]


def test_the_page_shows_and_plays_both_and_a_hostile_name_stays_text(tmp_path):
    source = write(tmp_path / HOSTILE, speech_like(2))
    run_anr("denoise", source, *QUICK, "-o", "out.wav", "--report", "page.html", cwd=tmp_path)
    page = (tmp_path / "page.html").read_text()
    np.testing.assert_array_equal(players(page), [read(source), read(tmp_path / "out.wav")])

    seen = in_browser(page + PROBE, tmp_path)
    ink_before, ink_after = seen.pop("ink")
    assert ink_before > 1.1 * ink_after
    assert seen == {
        "title": f"{HOSTILE}: before and after",
        "heading": HOSTILE,
        "durations": [2, 2],
        "position": 0.5,
        "hidden": [False, True],
        "fetched": 0,
    }


@pytest.mark.parametrize(("limit", "position", "new_limit"), [("none", 9, 9), ("12", 61, None)])
def test_the_slider_gives_the_sound_of_another_limit(limit, position, new_limit, tmp_path):
    source = write(tmp_path / "in.wav", speech_like(2))
    words = ["--start", "1", "--duration", "0.5", "--atten-limit", limit, "--report", "page.html"]
    run_anr("denoise", source, "--backend", "cpu", *words, cwd=tmp_path)
    page = (tmp_path / "page.html").read_text()
    assert "the part from 0:01 to 0:01.5" in page
    np.testing.assert_array_equal(players(page)[0], read(source)[48000:72000])

    probe = MOVE_SLIDER.replace("POSITION", str(position))
    seen = in_browser(page + probe, tmp_path, "--virtual-time-budget=60000")
    expected = anr.denoise(read(source), 48000, backend="cpu", atten_limit_db=new_limit)
    assert snr(expected[48000:72000, 0], np.array(seen.pop("samples")) / 32768) > 55
    assert seen == {
        "first": "61" if limit == "none" else limit,
        "flag": f"--atten-limit {new_limit or 'none'}",
        "position": 0.25,
        "duration": 0.5,
    }


def saved(audio, rate):
    page, file = report.Report("x", Description("WAV", "FLOAT", rate, audio.shape[1])), io.BytesIO()
    for block in np.array_split(audio, 7):
        page.add(block, block)
    page.save(file)
    return file.getvalue().decode()


def test_a_long_file_is_measured_whole_and_played_in_part():
    audio = np.zeros((1000 * (report.MOST_SECONDS + 30), 3), np.float32)
    audio[-1] = 0.5
    page = saved(audio, 1000)
    assert players(page)[0].shape == (1000 * report.MOST_SECONDS, 1)
    assert "The first 120 s" in page and "peak −6.0 dBFS" in page


def test_an_empty_file_has_a_page():
    assert "level silent" in saved(np.zeros((0, 2), np.float32), 48000)
