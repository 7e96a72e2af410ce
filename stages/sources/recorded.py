"""Video that has an end, and whose every frame is read."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from isoline.pipeline import Frame, InputError, Picture, Source, Stream
from isoline.stages.sources.dating import recording_start
from isoline.stages.sources.decoding import Decoder, open_container
from isoline.stages.sources.depth import DEEP_GREY, stretched
from isoline.stages.sources.rereading import Rereader
from isoline.stages.sources.sampling import OPENING_SAMPLES, sample_packets, thinned
from isoline.stages.sources.upright import UNDECODABLE, Timed, Upright

# A file that ends this many seconds before its header says was cut short.
SHORTFALL = 0.5
# Slack for comparing a frame's time with one that a user typed.
INSTANT = 1e-6
RUN_UPS = 1, 30  # seconds before a trimmed start at which to try seeking


@dataclass(frozen=True)
class Span:
    """The seconds of a source to read: from `start`, up to but not including `end`."""

    start: float = 0.0
    end: float = math.inf

    def cut(self, name: str, pictures: Iterable[tuple[float, Any]]) -> Iterator[tuple[float, Any]]:
        """The pictures inside the span, with their times unchanged."""
        last, found = None, False
        for last, picture in pictures:
            if last >= self.end - INSTANT:
                break
            if last >= self.start - INSTANT:
                found = True
                yield last, picture
        if last is None:
            raise InputError(f"{name}: it holds no picture that can be decoded: {UNDECODABLE}")
        if not found:
            raise InputError(f"{name}: it has no frame in the span asked for; the nearest is at {last:.2f} s")


def numbered(pictures: Iterable[tuple[float, Picture]], stream: Stream) -> Iterator[Frame]:
    """Frames counted and timed from the first, until the run is stopped."""
    origin = 0.0
    for index, (time, picture) in enumerate(pictures):
        if stream.stopping.is_set():
            stream.interrupted = True
            return
        if index == 0:
            origin, stream.start, stream.size = time, round(time, 6), picture.size
        number = round((time - origin) * stream.rate) if stream.sampling else index
        yield Frame(number, round(time - origin, 6), picture, stream)


def play(decoder: Decoder, packets: Iterable["av.Packet[Any]"], span: Span, brightest: int = 0) -> Iterator[Frame]:
    """Every frame of the span, with damage and a premature end counted on the stream."""
    stream, container = decoder.stream, decoder.container
    stream.rate, stream.audio = decoder.rate, decoder.audio
    length = container.duration / av.time_base if container.duration else None
    stream.duration = min(length, span.end) - span.start if length else None

    def readable() -> Iterator["av.Packet[Any]"]:
        try:
            yield from packets
        except av.FFmpegError:
            decoder.damaged += 1
            return
        # A clock that is about to wrap round is made to start below zero.
        played = decoder.reached - min(container.start_time or 0, 0) / av.time_base
        if length and not stream.sampling and 0 < played < length - max(SHORTFALL, 2 / float(decoder.rate)):
            decoder.damaged += 1

    def kept() -> Iterator[Timed]:
        forgiven = None
        for time, frame in span.cut(stream.source, decoder.frames(readable())):
            if forgiven is None:
                forgiven = decoder.damaged if span.start else 0
                decoder.start_sound(time)
                began = recording_start(container.metadata, length)
                stream.began = began and began + timedelta(seconds=time)
            stream.damaged = decoder.damaged - forgiven
            yield time, frame
        stream.damaged = decoder.damaged - (forgiven or 0)

    frames = thinned(kept(), decoder) if stream.sampling else kept()
    upright = Upright(stream.source)(stretched(frames, brightest), decoder.pixel_aspect)
    pictures = ((time, Picture(frame, tapped=decoder.tap.works)) for time, frame in upright)
    return map(decoder.marked, numbered(pictures, stream))


def refusal(name: str, error: OSError | av.FFmpegError) -> InputError:
    """FFmpeg gives one error for empty, foreign and unfinished files; say what a user can act on."""
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return InputError(f"{name}: not a video, or a recording cut off before its index was written")
    return InputError(f"{name}: {error.strerror}")


@dataclass(frozen=True)
class VideoFile(Source):
    path: Path
    span: Span
    rate: Fraction | None = None  # of a raw stream

    def describe(self, stream: Stream) -> None:
        stream.source, stream.inputs = str(self.path), [self.path]

    def frames(self, stream: Stream) -> Iterator[Frame]:
        yield from self.rereader(stream).offer(self._played(stream))

    def rereader(self, stream: Stream) -> Rereader:
        file = replace(self, path=self.path.absolute())
        return stream.resources.enter_context(closing(Rereader(file.path, file._again, cache(file.seeks))))

    def _again(self, time: float | None) -> Generator[Frame, None, None]:
        """From the start, or from the frame at a time of the source."""
        stream, span = Stream(str(self.path)), self.span if time is None else Span(time - 10 * INSTANT, self.span.end)
        with stream.resources:
            yield from replace(self, span=span)._played(stream)

    def seeks(self) -> bool:
        """Whether a time names one frame, which can be jumped to. In other kinds of file, times may start again."""
        with self._open(str(self.path)) as container:
            return not container.format.flags & (av.format.Flags.ts_discont | av.format.Flags.no_timestamps).value

    def _played(self, stream: Stream) -> Iterator[Frame]:
        decoder = self._decoder(stream)
        yield from play(decoder, decoder.packets(), self.span, self._brightest(decoder))

    def samples(self, stream: Stream) -> Iterator[Frame]:
        with stream.resources:
            decoder = self._decoder(stream)
            packets = sample_packets(decoder, self.span.start, self.span.end)
            yield from play(decoder, packets, self.span, self._brightest(decoder))

    def _open(self, name: str) -> InputContainer:
        try:
            if not self.path.stat().st_size:
                raise InputError(f"{name}: the file is empty")
            # Absolute, so that a colon is not a protocol; no patterns, so that %03d is only a name.
            return open_container(str(self.path.absolute()), {"pattern_type": "none"})
        except (OSError, av.FFmpegError) as error:
            raise refusal(name, error) from None

    def _brightest(self, decoder: Decoder) -> int:
        """Of a deep grey video, from places all through it, since it may well start in the dark."""
        if not decoder.video.cctx.format or decoder.video.cctx.format.name not in DEEP_GREY:
            return 0
        brightest = 0
        with self._open(decoder.stream.source) as container:
            for place in range(OPENING_SAMPLES):
                with suppress(av.FFmpegError, StopIteration):
                    container.seek((container.start_time or 0) + (container.duration or 0) * place // OPENING_SAMPLES)
                    frame = next(container.decode(container.streams.video[0]))
                    brightest = max(brightest, int(frame.to_ndarray().max()))
        return brightest

    def length(self) -> float | None:
        """Seconds, if its header says."""
        with self._open(str(self.path)) as container:
            return container.duration / av.time_base if container.duration else None

    def _decoder(self, stream: Stream) -> Decoder:
        """A decoder at or before the span's start."""

        def fresh() -> Decoder:
            return Decoder(stream.resources.enter_context(self._open(stream.source)), stream, self.rate)

        # Some containers seek to a byte rather than to a keyframe, and need a longer run-up.
        for run_up in RUN_UPS:
            if self.span.start > 2 * run_up and (decoder := fresh()).seek(self.span.start - run_up, self.span.start):
                return decoder
        return fresh()
