"""The same format keeps all that still holds. What is not kept is named, and refused in place."""

import os
import struct

import numpy as np
import pytest
import soundfile

import anr
from tests.files.helpers import QUICK, by_ffmpeg, copy, decode, ffmpeg, ffprobe, noise, read, write
from tests.support.command import run_anr
from tests.support.signals import snr, speech_like

SPEECH = speech_like(2.001, noise=0.01)[:, None]
CHAPTERS = ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=1\ntitle=Opening\n"
CHAPTERS += "[CHAPTER]\nTIMEBASE=1/1\nSTART=1\nEND=2\ntitle=Schluß\n"
OWN_TAGS = {"encoder", "duration", "major_brand", "minor_version", "compatible_brands"}


@pytest.fixture
def made(tmp_path, monkeypatch):
    """Makes a file of the speech with ffmpeg. The last word is its name."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "speech.wav", SPEECH)
    (tmp_path / "chapters.txt").write_text(CHAPTERS)

    def make(words):
        if "cover.png" in words:
            ffmpeg("-f", "lavfi", "-i", "color=red:s=16x16", "-frames:v", 1, "cover.png")
        ffmpeg("-i", "speech.wav", *words.split())
        return tmp_path / words.split()[-1]

    return make


def in_place(path, **options):
    return copy(path, path, overwrite=True, **options)


def summary(path):
    """All that ffprobe says of a file and that must not change."""

    def tags(entry):
        return {k.lower(): v for k, v in entry.get("tags", {}).items() if k.lower() not in OWN_TAGS}

    probe = ffprobe(path)
    fields = ("codec_name", "sample_fmt", "sample_rate", "channels", "channel_layout")
    fields += ("bits_per_raw_sample", "disposition")
    streams = [({name: s.get(name) for name in fields}, tags(s)) for s in probe["streams"]]
    chapters = [(round(float(c["start_time"]), 2), tags(c)) for c in probe["chapters"]]
    return probe["format"]["format_name"], tags(probe["format"]), streams, chapters


def bit_rate(path):
    return 8 * len(ffmpeg("-i", path, "-map", "0:a", "-c", "copy", "-f", "data", "-")) / 2


@pytest.mark.parametrize(
    "words",
    [
        "a.oga",
        "-sample_fmt s32 a.oga",
        "-c:a libopus a.ogg",
        "-c:a alac a.m4a",
        "-c:a alac -sample_fmt s32p a.m4a",
        "-c:a alac a.caf",
        "-c:a flac -strict -2 a.mp4",
        "-c:a pcm_s24le a.mov",
        "-c:a libvorbis a.webm",
        "-c:a aac a.mka",
        "-c:a pcm_f32le a.mka",
        "-c:a ac3 a.mkv",
        "-sample_fmt s32p -bits_per_raw_sample 24 a.wv",
        "a.aac",
        "a.mp2",
        "a.au",
        "-c:a pcm_alaw a.aiff",
        "-ac 6 -c:a pcm_mulaw a.caf",
        "-ac 6 a.caf",
        "-ac 6 a.aiff",
        "-ac 6 a.w64",
        "-ac 6 -c:a alac a.m4a",
        "-v fatal -af pan=3.1|FC=c0 a.oga",
    ],
)
def test_codec_depth_layout_and_tags_stay(words, made, caplog):
    path = made(f"-metadata title=Talk {words}")
    before, audio = summary(path), decode(path)[0]
    assert summary(in_place(path)) == before
    assert not caplog.messages
    after = decode(path)[0]
    if words[-3:] not in ("aac", "mp2"):  # These have no way to mark the encoder's delay.
        assert snr(audio, after[: len(audio)]) > 12


@pytest.mark.parametrize(
    "words",
    [
        "-b:a 320k a.mp3",
        "-b:a 32k a.mp3",
        "-q:a 0 a.mp3",
        "-b:a 24k a.opus",
        "-b:a 160k a.webm",
        "-b:a 48k a.m4a",
        "-b:a 160k a.m4a",
        "-q:a 0 a.ogg",
        "-q:a 9 a.ogg",
    ],
)
def test_the_bit_rate_stays(words, made):
    before = bit_rate(path := made(words))
    assert 0.85 < bit_rate(in_place(path)) / before < 1.25
    assert len(decode(path)[0]) == len(SPEECH)


def test_surround_opus_with_one_channel_in_use_keeps_most_of_its_bits(made):
    before = bit_rate(path := made("-ac 6 a.opus"))
    assert bit_rate(in_place(path)) > 0.6 * before


@pytest.mark.parametrize("name", ["a.m4a", "a.mov"])
def test_quicktime_keys_that_no_longer_hold_are_dropped(name, made):
    tags = "-metadata mood=calm -metadata REPLAYGAIN_TRACK_GAIN=-3 -metadata speaker=p232"
    path = in_place(made(f"-movflags use_metadata_tags {tags} {name}"))
    assert summary(path)[1] == {"mood": "calm", "speaker": "p232"}


@pytest.mark.parametrize("name", ["track", "tracknumber", "disc", "album_artist"])
def test_the_tags_of_a_caf_keep_their_names(name, made):
    before = summary(path := made(f"-metadata {name}=3 a.caf"))[1]
    assert summary(in_place(path))[1] == before == {name: "3"}


@pytest.mark.parametrize(
    "words",
    [
        "-i cover.png -map 0 -map 2 -c:v copy -disposition:v attached_pic a.m4a",
        "-i cover.png -map 0 -map 2 -c:v copy -id3v2_version 3 a.mp3",
        "-attach cover.png -metadata:s:t mimetype=image/png a.mka",
        "-attach chapters.txt -metadata:s:t mimetype=text/plain -c:a libopus a.mka",
        "-movflags use_metadata_tags a.mp4",
        "a.opus",
        "a.webm",
    ],
)
def test_art_chapters_and_any_tag_stay(words, made, caplog):
    *options, name = words.split()
    tags = "-metadata album=Größe -metadata speaker=p232 -metadata:s:a language=deu"
    path = made(f"-i chapters.txt {' '.join(options)} -map_chapters 1 {tags} {name}")
    before = summary(path)
    assert len(before[3]) == 2
    assert summary(in_place(path)) == before
    assert not caplog.messages
    copy(path, "out.wav")
    assert "no place for its" in caplog.text
    assert "chapters" in caplog.text
    assert ("cover art" in caplog.text) == ("cover.png" in words)


@pytest.mark.parametrize("name", ["a.ogg", "a.opus", "a.m4a", "a.mka", "a.webm"])
def test_further_tracks_are_copied(name, made, caplog):
    labels = "-metadata:s:a:0 title=Host -metadata:s:a:1 title=Guest -metadata:s:a:1 language=fra"
    path = made(f"-i speech.wav -map 0 -map 1 -filter:a:1 areverse {labels} {name}")
    before, first, second = summary(path), decode(path)[0], by_ffmpeg(path, "-map", "0:1")
    assert summary(in_place(path)) == before
    assert "the rest are copied" in caplog.text
    np.testing.assert_array_equal(by_ffmpeg(path, "-map", "0:1"), second)
    assert snr(first, decode(path)[0]) > 12
    copy(path, "out.flac")
    assert "only the first of its 2 sound tracks is read" in caplog.text


def test_further_tracks_are_copied_in_a_folder_too(made, tmp_path):
    (tmp_path / "in").mkdir()
    before = summary(made("-i speech.wav -map 0 -map 1 in/a.ogg"))
    assert run_anr("denoise", "in", "-o", "out", *QUICK).returncode == 0
    assert summary("out/a.ogg") == before


@pytest.mark.parametrize("extension", ["ogg", "opus", "oga"])
def test_each_link_of_a_chain_keeps_its_tags(extension, made, tmp_path, caplog):
    links = [
        made(f"-metadata title={title} a.{extension}").read_bytes() for title in ("One", "Two")
    ]
    (path := tmp_path / f"chain.{extension}").write_bytes(b"".join(links))
    content = in_place(path).read_bytes()
    second = content.rindex(b"OggS\0\2")
    for link, title in [(content[:second], "One"), (content[second:], "Two")]:
        (tmp_path / "link").write_bytes(link)
        assert summary("link")[2][0][1] == {"title": title}
        assert len(by_ffmpeg("link")) == len(SPEECH)
    assert not caplog.messages
    copy(path, "out.wav")
    assert summary("out.wav")[1] == {"title": "One"}
    assert "tags of the later recordings" in caplog.text


@pytest.mark.parametrize(
    "words",
    [
        "-id3v2_version 3 a.mp3",
        "a.mp3",
        "a.flac",
        "a.opus",
        "a.wv",
        "a.mka",
        "-write_id3v2 1 a.aiff",
    ],
)
def test_loudness_and_gapless_tags_go_and_others_stay(words, made):
    stale = "-metadata replaygain_track_gain=-3dB -metadata iTunSMPB=00000840 -metadata iTunNORM=1"
    content = in_place(made(f"{stale} -metadata mood=calm {words}")).read_bytes().lower()
    assert b"calm" in content
    assert b"replaygain" not in content
    assert b"itun" not in content


def test_an_m4a_keeps_the_tags_that_ffmpeg_cannot_write(made):
    def box(name, body):
        return struct.pack(">I", 8 + len(body)) + name + body

    def tag(name):
        parts = [(b"mean", b"com.apple.iTunes"), (b"name", name), (b"data", b"\0\0\0\1\0\0\0\0ok")]
        return box(b"----", b"".join(box(k, bytes(4 * (k != b"data")) + v) for k, v in parts))

    content, tags = bytearray((path := made("a.m4a")).read_bytes()), tag(b"ISRC") + tag(b"iTunNORM")
    for name in (b"moov", b"udta", b"meta", b"ilst"):  # Each is the last in the one before.
        struct.pack_into(">I", content, at := content.rindex(name) - 4, len(content + tags) - at)
    path.write_bytes(content + tags)
    assert summary(path)[1] == {"isrc": "ok", "itunnorm": "ok"}
    assert summary(in_place(path))[1] == {"isrc": "ok"}


@pytest.mark.parametrize("name", ["a.flac", "a.wav", "a.mp3"])
def test_a_tag_that_was_appended_stays(name, made):
    tag = b"TAG" + b"A talk".ljust(124, b"\0") + b"\xff"
    (path := made(name)).write_bytes(path.read_bytes() + tag)
    assert in_place(path).read_bytes().endswith(tag)


@pytest.mark.parametrize("output", ["out.flac", "out.wav", "out.m4a"])
@pytest.mark.parametrize(
    ("stored", "genre"),
    [
        ("(101)", "Speech"),
        ("186", "Podcast"),
        ("(17)Rock", "Rock"),
        ("(51)(39)(RX)Eurodisco", "Techno-Industrial;Noise;Remix;Eurodisco"),
        ("((sic)", "(sic)"),
        ("(250)", "250"),
        ("1980", "1980"),
        ("80s", "80s"),
    ],
)
def test_id3s_numbered_genres_and_split_dates_cross_as_text(stored, genre, output, made):
    path = made(f"-metadata genre={stored} -metadata date=2019-03-27 -id3v2_version 3 a.mp3")
    assert b"TDAT" in path.read_bytes()
    assert summary(copy(path, output))[1] == {"genre": genre, "date": "2019-03-27"}


def test_id3v1s_track_and_genre_cross(made):
    tag = b"TAG" + b"A talk".ljust(123, b"\0") + bytes([7, 101])
    (path := made("-id3v2_version 0 a.mp3")).write_bytes(path.read_bytes() + tag)
    assert summary(path)[1] == {"title": "A talk", "track": "7", "genre": "Speech"}
    assert summary(copy(path, "out.flac"))[1] == summary(path)[1]


@pytest.mark.parametrize("name", ["a.m4a", "a.webm", "a.flac", "a.ogg", "a.caf", "a.wav"])
def test_tags_that_are_not_utf8_are_read_as_windows_wrote_them(name, made):
    path = made("-metadata title=" + os.fsdecode(b"Caf\xe9") + f" {name}")
    for target in ("out.flac", "out.mka", "out.aiff"):
        assert summary(copy(copy(path, target), f"{target}.wav"))[1]["title"] == "Café"
    in_place(path)


@pytest.mark.parametrize("text", ["A talk", "{} " + "long " * 20])
def test_thousands_of_tags_leave_a_wav_readable(text, tmp_path):
    content = write(tmp_path / "in.flac", noise(999)).read_bytes()
    entries = [f"TITLE={text.format(number)}".encode() for number in range(4000)]
    block = struct.pack("<II", 0, len(entries))
    block += b"".join(struct.pack("<I", len(entry)) + entry for entry in entries)
    (tmp_path / "in.flac").write_bytes(
        content[:42] + b"\4" + len(block).to_bytes(3) + block + content[42:]
    )
    target = copy(tmp_path / "in.flac", tmp_path / "out.wav")
    np.testing.assert_array_equal(read(target), noise(999))
    assert summary(target)[1]["title"].startswith(text.format(0))


@pytest.mark.parametrize(
    ("words", "tail", "named"),
    [
        ("-c:a adpcm_ms a.wav", None, "ADPCM_MS becomes PCM_16; name a --subtype"),
        ("-c:a libspeex a.ogg", None, "SPEEX becomes VORBIS"),
        ("-f mp3 -metadata mood=calm a.wav", None, "mood"),
        ("-f lavfi -i color=s=16x16:d=1 a.ogv", None, "picture"),
        ("a.mp3", "-ac 2 b.mp3", "2 channel"),
        ("a.flac", "-metadata title=Two b.flac", "tags of the later"),
        ("a.w64", "chapters.txt", "stray bytes"),
        ("a.ogg", "chapters.txt", "cannot be decoded"),
    ],
)
def test_what_cannot_be_kept_is_a_warning_and_in_place_a_refusal(words, tail, named, made, caplog):
    path = made(words)
    more = b"" if not tail else CHAPTERS.encode() * 20 if "txt" in tail else made(tail).read_bytes()
    path.write_bytes(content := path.read_bytes() + more)
    with pytest.raises(anr.AudioError, match=named):
        in_place(path)
    assert path.read_bytes() == content
    copy(path, f"out{path.suffix}")
    assert named in caplog.text


def test_a_subtype_that_was_asked_for_is_no_loss(made):
    path = in_place(made("-c:a adpcm_ms a.wav"), subtype="PCM_16")
    assert soundfile.info(path).subtype == "PCM_16"


@pytest.mark.parametrize(
    ("extension", "demuxer"),
    [("mkv", "matroska"), ("mka", "matroska"), ("mp4", "mov"), ("mov", "mov"), ("wv", "wv")],
)
def test_the_name_decides_the_format(extension, demuxer, made):
    assert summary(copy("speech.wav", f"out.{extension}"))[0].startswith(demuxer)
    assert snr(SPEECH, decode(copy(f"out.{extension}", made("a.flac").with_name("b.wav")))[0]) > 12


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("a.wma", "-o out.wma"),
        ("-f wav a.avi", "-o out.avi"),
        ("-f ac3 a.xyz", "-o out.xyz"),
        ("a.wav", "-o out.wav --format flac"),
        ("a.wav", "-o out.opus --format ogg"),
    ],
)
def test_no_file_is_written_in_a_format_that_its_name_denies(words, arguments, made, tmp_path):
    done = run_anr("denoise", made(words), *arguments.split(), *QUICK)
    assert done.returncode == 2
    assert "cannot write" in done.stderr or "denies" in done.stderr
    assert not list(tmp_path.glob("out*"))
