"""A contour log as a source, alone or beside its video."""

import math
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from isoline.pipeline import Chain, Frame, Frames, InputError, Picture, Pipeline, Source, Stream, TrackedObject, View
from isoline.pipeline.doubts import Corrected, Doubts
from isoline.pipeline.errors import require
from isoline.pipeline.events import Counts, Mark
from isoline.pipeline.links import Link
from isoline.pipeline.log import LoggedFrame, LogReader, Replayed
from isoline.pipeline.objects import Hidden
from isoline.pipeline.stream import DEFAULT_RATE
from isoline.stages.sources.reading import names_stills, read
from isoline.stages.sources.recorded import Span, VideoFile
from isoline.stages.sources.upright import check_size

BACKDROP = 40  # the grey behind objects when there is no video
SAME_TIME = 0.002  # seconds


class _Tally:
    """Puts what a log says on frames. The counts of its marks are worked out again from its events."""

    def __init__(self, log: LogReader) -> None:
        self._entered: dict[tuple[str, int], float] = {}
        try:
            self._marks = [
                Mark.new(str(m["name"]), m["kind"], np.array(m["points"], np.float32).reshape(-1, 2))._replace(
                    counted=False
                )
                for m in log.header.get("marks", ())
            ]
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{log.path}: its header garbles the zones and lines") from None
        steps = log.header.get("corrections", [])
        require(isinstance(steps, list), f"{log.path}: its header garbles the corrections")
        source = Replayed(str(log.header.get("source") or log.path), log.header.get("settings", {}).get("objects"))
        self._always = [source, *filter(None, [log.units]), *[Corrected(tuple(map(str, steps)))] * bool(steps)]

    def onto(self, frame: Frame, logged: LoggedFrame) -> Frame:
        for event in logged.events:
            if event.kind == "enter":
                self._entered[event.name, event.id] = logged.time
            elif event.kind == "exit":
                self._entered.pop((event.name, event.id), None)
        if logged.events:
            self._marks = [mark.after(logged.events) for mark in self._marks]
        marks = (
            mark.with_stays(sum(logged.time - self._entered[mark.name, key] for key in mark.inside))
            if mark.inside
            else mark
            for mark in self._marks
        )
        doubts = [Doubts(logged.doubts)] if logged.doubts else []
        return frame.add(Counts(logged.events, tuple(marks)), Hidden(logged.hidden), *doubts, *self._always)


@dataclass(frozen=True)
class LogFile(Source):
    path: Path
    provides = (TrackedObject, Counts)

    def describe(self, stream: Stream) -> None:
        stream.source, stream.inputs = str(self.path), [self.path]

    def samples(self, stream: Stream) -> Iterator[Frame]:
        return islice(self.frames(stream), 1)  # its pictures are all alike

    def frames(self, stream: Stream) -> Iterator[Frame]:
        log = LogReader(self.path)
        stream.size = width, height = log.header["width"], log.header["height"]
        check_size(stream.source, width, height)
        stream.rate = Fraction(log.header.get("rate") or 0).limit_denominator(1001) or DEFAULT_RATE
        stream.start, stream.settings = log.header.get("start") or 0.0, log.header.get("settings", {}) | stream.settings
        stream.began = log.began
        picture, logged = Picture(np.full((height, width), BACKDROP, np.uint8)), None
        tally, last, view = _Tally(log), -math.inf, View(0, 0, width, height)
        for logged in log:
            if stream.stopping.is_set():
                stream.interrupted = True
                return
            stream.gaps = log.gaps
            if logged.time <= last:
                raise InputError(f"{self.path}: frame {logged.frame} is out of order")
            last = logged.time
            yield tally.onto(Frame(logged.frame, logged.time, picture, stream, logged.objects, view=view), logged)
        if logged is None:
            raise InputError(f"{self.path}: it holds no frames")
        stream.damaged += not log.complete


def _beside(path: Path, origin: float, frames: Frames) -> Iterator[Frame]:
    """`origin` is the log's time at the video's first frame."""
    log, frame = LogReader(path), None
    tally, size = _Tally(log), (log.header["width"], log.header["height"])
    for logged in log:
        stream = frame.stream if frame else None
        frame = next((f for f in frames if f.time + origin >= logged.time - SAME_TIME), None)
        if frame is None and (stream is None or stream.stopping.is_set()):
            return
        if frame is None:
            raise InputError(f"{path}: it goes on at {logged.time:.2f} s, where the video has ended")
        sizes = size, tuple(side + side % 2 for side in size)  # as it was read, and as isoline writes it
        if frame.stream.size not in sizes or frame.time + origin > logged.time + SAME_TIME:
            raise InputError(f"{path}: it was not made from {frame.stream.source}, whose size or times differ")
        if stream is None:
            frame.stream.began = log.began or frame.stream.began
        shown = Frame(logged.frame, logged.time, frame.picture, frame.stream, logged.objects, frame.data, frame.view)
        yield tally.onto(shown, logged)
    if frame is None:
        raise InputError(f"{path}: it holds no frames")
    frame.stream.damaged += not log.complete
    frames.enough()


def _placed(log: LogReader, length: float | None) -> tuple[float, float]:
    """Where to start reading a video of that length, and the log's time there.

    A video that isoline wrote beside the log, such as a segment, starts with the log's first frame. It is told from
    the source by being too short to hold the log's last frame.
    """
    start, first = log.header.get("start") or 0.0, next(iter(log), None)
    if first is None or not start + first.time or not length:
        return start, 0.0
    last, step = deque(log, 1)[0].time, 1 / (log.header.get("rate") or DEFAULT_RATE)
    return (0.0, first.time) if length < last + step + (start - first.time) / 2 else (start, 0.0)


def _protect(path: Path, stream: Stream) -> None:
    stream.inputs.append(path)


def replay(log: str | os.PathLike[str], video: str | os.PathLike[str] | None = None) -> Pipeline:
    """The frames of a contour log with their objects: on their own video if it is given, otherwise on grey."""
    path = Path(log)
    if video is None:
        return Pipeline(LogFile(path))
    reader = LogReader(path)
    is_file = Path(video).is_file() and not names_stills(video)
    header, length = reader.header, VideoFile(Path(video), Span()).length() if is_file else None
    start, origin = _placed(reader, length)
    run, prepare = partial(_beside, path, origin), partial(_protect, path)
    link = Link(f"replay {path}", run, provides=(TrackedObject, Counts), prepare=prepare, trusted=True)
    rate = (
        header.get("rate") if names_stills(video) or (length is None and "fps" in header.get("settings", {})) else None
    )
    return read(video, start=start, fps=rate) | Chain((link,))
