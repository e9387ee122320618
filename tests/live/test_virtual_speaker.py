"""The virtual speaker under PulseAudio and PipeWire."""

import json

import pytest

from tests.live.desktop import (
    LOWERED,
    LOWERED_DB,
    QUICK,
    both,
    connected,
    own_modules,
    plug_in,
    unplug,
    wait_for_level,
)
from tests.live.probe import Recorder, play_noise
from tests.live.rig import eventually, stop
from tests.support.command import ANR


@both
def test_it_follows_the_real_output_and_feeds_neither_itself_nor_the_microphone(serve, backend):
    server = serve(backend)
    live = server.live("--virtual-mic", "--virtual-speaker", *LOWERED)
    call = Recorder(server, "anr_mic")
    play_noise(server, "anr_speaker")
    eventually(lambda: connected(server, "sink", "anr.speaker") == "speaker")
    server.pactl("set-default-sink", "anr_speaker")
    server.run(*ANR, "control", "--mute")  # That is for the microphone alone.
    listener = Recorder(server, "speaker.monitor")
    wait_for_level(listener, LOWERED_DB)
    listener.stop()
    state = json.loads(server.run(*ANR, "control", "--no-mute", "--json"))
    assert (state["speaker"]["input"], state["speaker"]["output"]) == ("anr-speaker", "speaker")

    # What is left then are itself, a filter in front of it, and the sink that `mic` hears.
    server.pactl("load-module", "module-remap-sink", "sink_name=filter", "master=anr_speaker")
    server.pactl("set-default-source", "anr_mic")
    unplug(server, "speaker")
    eventually(lambda: "waiting for it to return" in live.messages())
    call.next(0.5)
    assert connected(server, "sink", "anr.speaker") is None

    for name in ("headphones", "television"):
        plug_in(server, "sink", name)
        server.pactl("set-default-sink", name)
        eventually(lambda name=name: server.pactl("get-default-sink").strip() == name)
        play_noise(server, "anr_speaker")  # The server has moved the last one with the default.
        eventually(lambda name=name: connected(server, "sink", "anr.speaker") == name)
    assert not call.audio().any()
    call.stop()
    unplug(server, "filter")
    assert stop(live)["speaker"]["output"] == "television"
    assert not own_modules(server)


def test_alone_it_opens_no_microphone_and_rests_while_nothing_plays(serve):
    server = serve("pulse")
    live = server.live("--virtual-speaker", *QUICK)
    assert "anr_mic" not in server.pactl("list", "short", "sources")
    eventually(lambda: connected(server, "source") is None)
    play_noise(server, "anr_speaker")
    eventually(lambda: connected(server, "source") == "anr_speaker.monitor")

    for options, message in [
        (("--virtual-mic", "-i", "anr_speaker.monitor"), "choose a real microphone"),
        (("--virtual-mic", "-i", "speaker.monitor"), "must not reach the microphone"),
    ]:
        refused = server.spawn(*ANR, "live", *QUICK, *options)
        assert refused.wait(60) and message in refused.messages()
    assert stop(live)["input"] == "anr-speaker"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("-o", "feed"), "feed would feed the microphone"),
        (("--virtual-mic", "-i", "speaker.monitor"), "the far side could reach the microphone"),
    ],
)
def test_a_named_device_that_would_close_a_loop_is_refused(serve, options, message):
    server = serve("pulse")
    refused = server.spawn(*ANR, "live", "--virtual-speaker", *QUICK, *options)
    assert refused.wait(60) and message in refused.messages()
    assert not own_modules(server)
