"""Chains in `anr denoise`, `denoise_file` and `anr bench`, and `anr plugins`."""

import json
import pickle

import numpy as np
import pytest
import soundfile

import anr
from anr.files.cleaner import Cleaner, Settings
from anr.processing.options import StreamOptions
from tests.support.command import run_anr
from tests.support.signals import snr, speech_like


@pytest.fixture
def noisy(tmp_path):
    audio = np.stack([speech_like(0.5, 44100, seed) for seed in (1, 2)], axis=1)
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/a.wav", audio, 44100, "FLOAT")
    return audio


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def test_a_chain_runs_the_same_in_the_command_and_in_python(known, noisy, tmp_path):
    plugins = ["highpass:hz=120", "ladspa:late:gain=4", "denoise", "limiter"]
    words = [word for plugin in plugins for word in ("--plugin", plugin)]
    result = run_anr("denoise", "in/a.wav", "-o", "b.wav", *words, "--atten-limit", 9, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    with anr.Chain(plugins) as chain:
        expected = chain.process(noisy, 44100, atten_limit_db=9)
        anr.denoise_file(tmp_path / "in/a.wav", tmp_path / "c.wav", chain=chain, atten_limit_db=9)
        with pytest.raises(anr.UsageError, match="to the Chain"):
            anr.denoise_file(tmp_path / "in/a.wav", tmp_path / "d.wav", "spectral", chain=chain)
    assert snr(expected, read(tmp_path / "b.wav")) > 100
    assert snr(expected, read(tmp_path / "c.wav")) > 100


def test_plugins_run_after_a_chain(noisy, tmp_path):
    words = ["--chain", "podcast", "--plugin", "gain:db=20", "--model", "spectral"]
    assert run_anr("denoise", "in/a.wav", "-o", "b.wav", *words, cwd=tmp_path).returncode == 0
    with anr.Chain.load("podcast", model="spectral") as chain:
        assert snr(10 * chain.process(noisy, 44100), read(tmp_path / "b.wav")) > 100


def test_a_folder_is_done_again_only_when_the_chain_changes(known, noisy, tmp_path):
    def run(gain):
        words = ["denoise", "in", "-o", "out", "--overwrite"][: 4 + (gain != 1)]
        result = run_anr(
            *words, "--plugin", f"ladspa:late:gain={gain}", cwd=tmp_path, env={"ANR_MODEL": None}
        )
        assert result.returncode == 0
        assert "the denoiser does not run" in result.stderr
        assert "spectral" not in result.stderr
        assert np.array_equal(read(tmp_path / "out/a.wav"), noisy * gain)
        return (tmp_path / "out/a.wav").stat().st_ino

    assert run(1) == run(1)
    run(0.5)


def test_the_settings_that_resume_and_workers_see_hold_the_chain():
    def identity(*plugins):
        settings = Settings.of_chain(anr.Chain(plugins, model="spectral"), StreamOptions())
        with Cleaner(pickle.loads(pickle.dumps(settings))) as cleaner:
            return cleaner.identity()

    assert identity("gate:hold=9,range=3", "denoise") == identity("gate:range=3,hold=9", "denoise")
    assert identity("gain:db=1", "denoise") != identity("gain:db=2", "denoise")
    assert identity("gain", "denoise") != identity("denoise", "gain")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--plugin", "highpass:khz=1"], 2, "the choices: hz, bypass"),
        (["--plugin", "gain", "--post-filter"], 2, "no stage named denoise"),
        (["--plugin", "faulty:fault=1"], 1, "on purpose"),
    ],
)
def test_a_failure_is_one_message_and_no_file(
    python_plugins, noisy, tmp_path, words, status, message
):
    result = run_anr("denoise", "in/a.wav", *words, cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stderr.lower()
    assert "Traceback" not in result.stderr
    assert [path.name for path in (tmp_path / "in").iterdir()] == ["a.wav"]


def test_bench_measures_the_chain_beside_the_denoiser():
    sizes = ["--hops", 20, "--seconds", 1, "--clips", 0]
    words = ["latency", "files", "--backend", "cpu", "--chain", "speech-recognition", "--json"]
    report = json.loads(run_anr("bench", *words, *sizes).stdout)
    rows = [row for row in report["results"] if row["backend"] == "cpu + chain"]
    assert [row["mode"] for row in rows] == ["latency"] * 3 + ["files"]
    assert all(row["snr_db"] > 100 for row in rows)
    assert report["chain"][0] == "highpass:hz=60"


def test_plugins_lists_and_describes(known):
    listed = run_anr("plugins").stdout
    assert all(name in listed for name in ("limiter", "lv2:urn:anr-test:late", "podcast"))
    assert "\x1b" not in listed
    assert "Delay (frames)" in run_anr("plugins", "describe", "ladspa:late").stdout
    facts = json.loads(run_anr("plugins", "describe", "lv2:urn:anr-test:late", "--json").stdout)
    ranges = [(p["name"], p["default"], p["maximum"]) for p in facts["parameters"]]
    assert ranges == [("delay", 100, 9999), ("gain", 1, None)]
