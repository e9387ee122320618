"""One file's way from input to output: its reader, its writer and what came of it."""

import io
import logging
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING, Self

from anr.errors import AudioError, Error, UsageError
from anr.files.formats import pcm, reading, writing
from anr.files.formats.base import Description, Loss, Sink
from anr.files.formats.byte_io import Input
from anr.files.formats.reading import RawFormat
from anr.files.output import STANDARD, Output
from anr.native import Floats
from anr.processing import samples
from anr.processing.hearing import Totals

if TYPE_CHECKING:
    from anr.files.report import Report

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileOptions:
    """How files are read and written."""

    kind: str | None = None
    """The output's format, as an extension. The default is that of its name."""
    subtype: str | None = None
    overwrite: bool = False
    raw: RawFormat | None = None

    def __post_init__(self) -> None:
        if self.subtype is not None:
            object.__setattr__(self, "subtype", str(self.subtype).upper())
        writing.check_choice(self.kind, self.subtype)


@dataclass(frozen=True, slots=True)
class Job:
    input: Path
    output: Path
    noise: Path | None = None
    report: Path | None = None
    aliases: tuple[Path, ...] = ()
    """Links that lead to the output, and have no job of their own."""

    @property
    def in_place(self) -> bool:
        """Whether the output is the input, by any name or as standard input."""
        if self.output == STANDARD or not os.path.isfile(self.output):
            return False
        with suppress(OSError):
            source = os.fstat(0) if self.input == STANDARD else self.input.stat()
            if os.path.samestat(source, self.output.stat()):
                return True
        # Another run may have replaced the file between those two looks.
        return self.input != STANDARD and realpath(self.input) == realpath(self.output)


@dataclass
class Outcome:
    """The fields of a line of `--json`."""

    input: str
    output: str
    status: str = "done"
    """Or skipped, or failed."""
    sample_rate: int | None = None
    channels: int | None = None
    frames: int | None = None
    clipped: int = 0
    estimated_snr_db: float | None = None
    speech_share: float | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    @classmethod
    def failure(cls, job: Job, error: object) -> "Outcome":
        if isinstance(error, MemoryError):
            error = f"there is not enough memory for {input_name(job.input)}"
        elif isinstance(error, Exception) and not isinstance(error, Error):
            log.info("%s", "".join(traceback.format_exception(error)))
            error = (
                f"{input_name(job.input)} met a fault in anr: {type(error).__name__}: {error}; "
                "ANR_VERBOSE=1 shows where"
            )
        return cls(str(job.input), str(job.output), "failed", error=str(error))

    def with_estimate(self, totals: Totals) -> Self:
        """Adds what the model heard in a file that is done."""
        heard = totals.estimate(self.frames or 0, self.sample_rate or 1)
        self.estimated_snr_db, self.speech_share = heard.snr_db, heard.speech_share
        if heard.too_quiet:
            self.warnings.append(
                f"at {heard.level_dbfs:.0f} dBFS it is so quiet that the model erases any speech "
                "in it; --keep-quiet-speech (keep_quiet_speech=True) prevents that"
            )
        return self

    @property
    def seconds(self) -> float:
        return (self.frames or 0) / (self.sample_rate or 1)


def same_extension(first: Path, second: Path) -> bool:
    return writing.extension(first) == writing.extension(second)


def input_name(path: Path | str) -> str:
    return "standard input" if str(path) == str(STANDARD) else str(path)


class Reader:
    """Gives only samples that a stream takes, and names the file in what goes wrong."""

    def __init__(self, path: Path, raw: RawFormat | None = None) -> None:
        self._path = path
        self._frames = 0
        if path == STANDARD and os.isatty(0):
            raise UsageError("standard input is a terminal; pipe audio in, or name a file")
        with self._explained(), ExitStack() as stack:
            file = Input(stack.enter_context(io.FileIO(os.dup(0) if path == STANDARD else path)))
            self.stat, self.may_stall = file.stat, file.size is None
            self._source = stack.enter_context(reading.open_source(file, raw))
            self._stack = stack.pop_all()
        self.description, self.warnings = self._source.description, self._source.warnings

    def read(self, frames: int) -> Floats:
        """About that many frames, or from a pipe those that are there. Only the end gives none."""
        with self._explained():
            block = self._source.read(frames)
            if len(block) and self.description.subtype not in pcm.INTEGERS.values():
                samples.refuse_bad_samples(block, first_frame=self._frames)
        self._frames += len(block)
        return block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, AudioError) as error:
            reason = getattr(error, "strerror", None) or error
            raise AudioError(f"cannot read {input_name(self._path)}: {reason}") from None


class Writer:
    """Writes a job's outputs. None has its name before `publish`."""

    def __init__(self, job: Job, audio: Description, options: FileOptions) -> None:
        self._job, self._audio, self._options = job, audio, options
        self._outputs: list[Output] = []
        self._sinks: list[Sink] = []
        self._formats: list[Description] = []
        self._warnings: list[str] = []
        self._frames = 0
        self._report: Report | None = None
        with ExitStack() as self._stack:
            self._open_sink(job.output, options.kind, options.subtype)
            if job.noise:
                self._open_sink(job.noise, None, options.subtype)
            if job.report:
                from anr.files import report

                self._open_output(job.report)
                self._report = report.Report(input_name(job.input), audio)
            self._stack = self._stack.pop_all()
        self.may_stall = any(output.direct for output in self._outputs)
        self.needs_input = bool(job.noise or job.report)

    def write(self, before: Floats | None, after: Floats) -> None:
        """`before` is aligned with `after`, and may be None unless `needs_input`."""
        blocks = [after] if before is None or not self._job.noise else [after, before - after]
        for output, sink, block in zip(self._outputs, self._sinks, blocks, strict=False):
            with output.explained():
                sink.write(block)
        if self._report and before is not None:
            self._report.add(before, after)
        self._frames += len(after)

    def finish(self, input_warnings: list[str]) -> Outcome:
        self._warnings += writing.late_losses(self._audio, self._formats[0])
        if self._job.in_place:
            self._refuse_losses(input_warnings)
        for output, sink in zip(self._outputs, self._sinks, strict=False):
            with output.explained():
                sink.finish()
            if sink.clipped:
                self._warnings.append(
                    f"{sink.clipped:,} samples were clipped in {output.path}; "
                    "a WAV with --subtype FLOAT keeps them"
                )
        if self._report:
            with self._outputs[-1].explained():
                self._report.save(self._outputs[-1].file)
        job, audio = self._job, self._audio
        return Outcome(
            str(job.input),
            str(job.output),
            sample_rate=audio.sample_rate,
            channels=audio.channels,
            frames=self._frames,
            clipped=self._sinks[0].clipped,
            warnings=list(dict.fromkeys(map(str, input_warnings + self._warnings))),
        )

    @property
    def output(self) -> Output:
        """The one that holds the denoised audio."""
        return self._outputs[0]

    def publish(self, check: Callable[[], None]) -> None:
        """`check` may raise to keep the main output from replacing a file."""
        for output in self._outputs[1:]:
            output.publish()
        self.output.publish(check)  # Last, as it may replace the input.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    def _refuse_losses(self, warnings: list[str]) -> None:
        if losses := [warning for warning in warnings if isinstance(warning, Loss)]:
            raise AudioError(
                f"{self._job.input} is not replaced, since that would lose a part of it: "
                f"{'; '.join(losses)}. Write to another file"
            )

    def _open_output(self, path: Path) -> Output:
        self._outputs.append(self._stack.enter_context(Output(path, self._options.overwrite)))
        return self._outputs[-1]

    def _open_sink(self, path: Path, kind: str | None, subtype: str | None) -> None:
        output = self._open_output(path)
        if self._audio.video and self._job.in_place:
            raise AudioError(
                f"{self._job.input} is a video, and replacing it would lose the picture; "
                "write its sound to another file"
            )
        if self._audio.video:
            self._warnings.append(f"{path} has its sound alone, without the picture")
        if not kind and output.direct and writing.extension(path) not in writing.KINDS:
            kind = "raw" if self._audio.container == "RAW" else "wav"
        kind = writing.choose_kind(path, kind, self._audio, self._warnings)
        audio = writing.describe_output(self._audio, kind, subtype, self._warnings)
        if self._job.in_place and path == self._job.output:
            self._refuse_losses(self._warnings)
        self._formats.append(audio)
        with output.explained():
            sink = writing.open_sink(output.file, audio, output.folder)
        self._sinks.append(self._stack.enter_context(closing(sink)))
