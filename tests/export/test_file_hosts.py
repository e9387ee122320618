"""The installed plugins in ffmpeg, sox, lv2apply and applyplugin."""

import re

import numpy as np
import pytest

from tests.export import hosts
from tests.export.hosts import LATENCY, call
from tests.support import data
from tests.support.signals import snr, speech_like, through_stream


def aligned(host, installed, folder, audio, latency=LATENCY, **options):
    """The host removes the delay where it can. Otherwise this does, as the docs tell users to."""
    if host in hosts.REMOVE_THE_DELAY:
        return hosts.output(host, installed, folder, audio, **options)
    padded = np.concatenate([audio, np.zeros((latency, *audio.shape[1:]), audio.dtype)])
    return hosts.output(host, installed, folder, padded, **options)[latency:]


@pytest.mark.parametrize("host", hosts.TAKE_FLOATS)
@pytest.mark.parametrize(
    ("golden", "controls"),
    [("dfn3", {}), ("dfn3.atten12", {"limit": 12}), ("dfn3.pf002", {"post_filter": 0.02})],
)
def test_mono_matches_the_golden(installed, tmp_path, host, golden, controls):
    noisy = data.shared_audio("audio", "noisy/p257_390.flac")
    clean = aligned(host, installed, tmp_path, noisy, **controls)
    assert snr(data.shared_audio("golden", f"p257_390.{golden}.wav"), clean) >= 100


@pytest.mark.parametrize("host", hosts.TAKE_FLOATS)
@pytest.mark.parametrize("rate", [8000, 44100, 48000, 96000])
def test_stereo_at_any_rate_equals_a_stream(installed, denoisers, tmp_path, host, rate):
    noisy = speech_like(2)[: rate // 2 * 2].reshape(2, -1).T.copy()
    with denoisers("cpu").stream(rate, 2, atten_limit_db=30) as stream:
        expected = through_stream(stream, noisy, [])
        clean = aligned(host, installed, tmp_path, noisy, stream.latency, rate=rate, limit=30)
    assert snr(expected, clean) >= 100


@pytest.mark.parametrize("host", hosts.REMOVE_THE_DELAY)
@pytest.mark.parametrize("frames", [1, 1000, LATENCY, 2048, 8193])
def test_hosts_remove_the_delay_from_short_files(installed, tmp_path, host, frames):
    noisy = speech_like(0.5)[-frames:]
    clean = hosts.output(host, installed, tmp_path, noisy, limit=0)
    np.testing.assert_allclose(clean, noisy, atol=1e-6, strict=True)


def test_applyplugin_is_right_to_its_16_bits(installed, tmp_path):
    noisy = data.shared_audio("audio", "noisy/p257_390.flac")
    clean = aligned(hosts.applyplugin, installed, tmp_path, (noisy * 32768).astype(np.int16))
    golden = data.shared_audio("golden", "p257_390.dfn3.wav")
    np.testing.assert_allclose(clean, golden, atol=2 / 32768)


@pytest.mark.parametrize("host", [*hosts.TAKE_FLOATS, hosts.applyplugin])
@pytest.mark.parametrize("cause", ["No such file", "checksum is wrong"])
def test_a_bad_plan_is_a_message_and_no_crash(scratch, tmp_path, host, cause):
    for plan in scratch.plans:
        if cause == "No such file":
            plan.unlink()
        else:
            plan.write_bytes(plan.read_bytes()[:-100])
    result = hosts.start(host, scratch.ladspa.parent, tmp_path, speech_like(0.1), check=False)
    assert re.search(f"anr: error: cannot load .*plan: .*{cause}.*plugins install", result.stderr)
    # lv2apply 0.24.14 goes on with a null instance, and so crashes when any plugin declines.
    assert result.returncode > 0 or (host is hosts.lv2apply and result.returncode)


def test_the_lv2_metadata_is_valid(installed):
    hosts.need("sord_validate")
    assert "Found 0 errors" in call("lv2_validate", *installed.glob("anr.lv2/*.ttl")).stdout


@pytest.mark.parametrize("kind", ["mono", "stereo"])
def test_both_standards_describe_the_same_ports(installed, kind):
    ladspa = call("analyseplugin", installed / "anr_ladspa.so", f"anr_{kind}_full").stdout
    lv2 = call("lv2info", f"urn:anr:{kind}", env={"LV2_PATH": installed}).stdout
    names = re.findall(r'"(.*)" (?:in|out)put', ladspa)
    switches = ["Keep Quiet Speech", "Safeguards", *["Link Channels"] * (kind == "stereo")]
    released = names[: -len(switches)]
    assert released[-3:] == ["Attenuation Limit (dB)", "Post Filter Beta", "latency"]
    assert names == released + switches
    short = call("analyseplugin", installed / "anr_ladspa.so", f"anr_{kind}").stdout
    assert re.findall(r'"(.*)" (?:in|out)put', short) == released
    assert re.findall(r"\t\tName: +(.*)", lv2) == names
    assert f"yes, reported by port {len(released) - 1}" in lv2
    ranges = re.findall(r"(\S+) to (\S+), default (\S+)", ladspa)
    lv2_ranges = re.findall(r"Minimum: +(\S+)\s+Maximum: +(\S+)\s+Default: +(\S+)", lv2)
    toggles = [(0, 1, default) for default in re.findall(r"toggled, default (\S+)", ladspa)]
    expected = [[0, 100, 100], [0, 0.05, 0], [0, 1, 0], [0, 1, 1], [0, 1, 0]][: 2 + len(switches)]
    for found in (ranges + toggles, lv2_ranges):
        assert np.array(found, float).tolist() == expected
