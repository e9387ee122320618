"""Writes containers through FFmpeg, and puts the new sound beside the tracks that are copied."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction
from typing import Any, BinaryIO

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from anr.files.formats import av_files, comments
from anr.files.formats.base import Description
from anr.files.formats.views import CheckedFile, Window

_MUXERS = {"M4A": "ipod", "MKA": "matroska", "AAC": "adts"}
_FOR_IPOD = ("AAC", "ALAC", "AC3")


def open_output(file: CheckedFile, audio: Description) -> OutputContainer:
    """With the tags and chapters that FFmpeg is to write."""
    muxer, metadata = _MUXERS.get(audio.container, audio.container.lower()), audio.metadata
    options = {}
    if audio.container in ("M4A", "MOV"):
        # With the rate as its clock, MP4 records the exact length.
        options["movie_timescale"] = str(audio.sample_rate)
    if muxer == "ipod" and (audio.codec not in _FOR_IPOD or metadata.tracks):
        muxer = "mp4"
    elif muxer == "mp3" and audio.codec == "MPEG_LAYER_II":
        muxer = "mp2"
    elif muxer == "mp3":
        options["id3v2_version"] = "0"
    opener: Any = av.open
    container: OutputContainer = opener(file, "w", muxer, container_options=options)
    if muxer == "wv" and metadata.before + metadata.after:
        container.container_options["fflags"] = "+bitexact"  # Or it adds a tag of its own.
    elif muxer != "ogg":
        for name, text in comments.joined(metadata.tags).items():
            container.metadata[av_files.FFMPEG_NAMES.get(name, name.lower())] = text
        container.set_chapters(metadata.chapters)
    return container


def label(track: av.stream.Stream, audio: Description) -> None:
    metadata = audio.metadata
    ogg = audio.container == "OGG"
    track.metadata.update(comments.joined(metadata.tags) if ogg else metadata.track_tags)
    track.disposition = Disposition(metadata.disposition)


def remux(sound: Window, file: BinaryIO, audio: Description) -> None:
    """Write the one track of `sound` in the output's container, with the other tracks."""
    view, others = CheckedFile(file), audio.metadata.tracks
    with av_files.explained("its tracks cannot be copied"), ExitStack() as stack:
        new = stack.enter_context(av_files.open_input(sound))
        old = stack.enter_context(av_files.open_input(others.file)) if others else None
        output = stack.enter_context(open_output(view, audio))
        track = output.add_stream_from_template(new.streams.audio[0])
        label(track, audio)
        sources = [
            _packets(new, {new.streams.audio[0].index: track}, others.start if others else 0)
        ]
        if old and others:
            sources.append(_packets(old, _add_streams(output, old, others.indices), 0))
        for _, packet in heapq.merge(*sources, key=lambda timed: timed[0]):
            output.mux(packet)
            view.check()
    for each in filter(None, (view, sound, others and others.file)):
        each.check()


def _add_streams(
    output: OutputContainer, old: InputContainer, indices: list[int]
) -> dict[int, Any]:
    """The new stream for each old one that has packets to copy."""
    streams: dict[int, Any] = {}
    attached: list[Any] = []
    for stream in (old.streams[index] for index in indices):
        if stream.type == "attachment" or stream.disposition & Disposition.attached_pic:
            attached.append(stream)
            continue
        streams[stream.index] = copy = output.add_stream_from_template(stream, opaque=True)
        copy.metadata.update(av_files.texts(stream.metadata))
        copy.disposition = stream.disposition
    # FFmpeg gives each picture as one packet, before any other.
    wanted = {stream.index for stream in attached if stream.type != "attachment"}
    pictures = {p.stream.index: bytes(p) for _, p in zip(wanted, old.demux(*wanted), strict=False)}
    for stream in attached:
        tags = av_files.texts(stream.metadata)
        data = stream.data if stream.type == "attachment" else pictures[stream.index]
        copy = output.add_attachment(tags.get("filename", ""), tags.get("mimetype", ""), data)
        copy.metadata.update(tags)
    return streams


def _packets(
    container: InputContainer, streams: dict[int, Any], shift: float
) -> Iterator[tuple[Fraction, Any]]:
    """The packets of some streams, moved to their new ones, each with its time."""
    time = Fraction(0)
    for packet in container.demux(*streams) if streams else ():
        if not packet.size:
            continue
        if packet.pts is not None and packet.time_base:
            if container.format.name == "ogg" and packet.has_sidedata("skip_samples"):
                _end_with_stream(packet)
            ticks = round(shift / packet.time_base)
            packet.pts += ticks
            packet.dts = packet.pts if packet.dts is None else packet.dts + ticks
            time = packet.pts * packet.time_base
        packet.stream = streams[packet.stream.index]
        yield time, packet


def _end_with_stream(packet: Any) -> None:
    """FFmpeg 9 counts the padding in the duration of Vorbis's last packet, and would keep it."""
    stream = packet.stream
    left = (stream.start_time or 0) + (stream.duration or 0) - packet.pts
    if stream.codec_context.codec.canonical_name == "vorbis" and 0 < left < packet.duration:
        packet.duration = left
