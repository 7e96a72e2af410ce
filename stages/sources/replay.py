"""A contour log as a source, alone or beside its video."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from isoline.pipeline import Chain, Frame, Frames, InputError, Picture, Pipeline, Source, Stream, TrackedObject
from isoline.pipeline.links import Link
from isoline.pipeline.log import LogReader
from isoline.pipeline.stream import DEFAULT_RATE
from isoline.stages.sources.reading import names_stills, read
from isoline.stages.sources.upright import check_size

BACKDROP = 40  # the grey behind objects when there is no video
SAME_TIME = 0.002  # seconds


@dataclass(frozen=True)
class LogFile(Source):
    path: Path
    provides = (TrackedObject,)

    def describe(self, stream: Stream) -> None:
        stream.source, stream.inputs = str(self.path), [self.path]

    def frames(self, stream: Stream) -> Iterator[Frame]:
        log = LogReader(self.path)
        stream.size = width, height = log.header["width"], log.header["height"]
        check_size(stream.source, width, height)
        stream.rate = Fraction(log.header.get("rate") or DEFAULT_RATE).limit_denominator(1001)
        stream.start, stream.settings = log.header.get("start", 0.0), log.header.get("settings", {}) | stream.settings
        picture, logged = Picture(np.full((height, width), BACKDROP, np.uint8)), None
        for logged in log:
            if stream.stopping.is_set():
                stream.interrupted = True
                return
            stream.gaps = log.gaps
            yield Frame(logged.frame, logged.time, picture, stream, logged.objects)
        if logged is None:
            raise InputError(f"{self.path}: it holds no frames")
        stream.damaged += not log.complete


def _beside(path: Path, frames: Frames) -> Iterator[Frame]:
    log, frame = LogReader(path), None
    for logged in log:
        stream = frame.stream if frame else None
        frame = next((f for f in frames if f.time >= logged.time - SAME_TIME), None)
        if frame is None and (stream is None or stream.stopping.is_set()):
            return
        if frame is None:
            raise InputError(f"{path}: it goes on at {logged.time:.2f} s, where the video has ended")
        size = log.header["width"], log.header["height"]
        if frame.stream.size != size or frame.time > logged.time + SAME_TIME:
            raise InputError(f"{path}: it was not made from {frame.stream.source}, whose size or times differ")
        yield frame.replace(objects=logged.objects)
    if frame is None:
        raise InputError(f"{path}: it holds no frames")
    frame.stream.damaged += not log.complete
    frames.enough()


def _protect(path: Path, stream: Stream) -> None:
    stream.inputs.append(path)


def replay(log: str | os.PathLike[str], video: str | os.PathLike[str] | None = None) -> Pipeline:
    """The frames of a contour log with their objects: on their own video if it is given, otherwise on grey."""
    path = Path(log)
    if video is None:
        return Pipeline(LogFile(path))
    header = LogReader(path).header
    link = Link(f"replay {path}", partial(_beside, path), provides=(TrackedObject,), prepare=partial(_protect, path))
    rate = header.get("rate") if names_stills(video) else None
    return read(video, start=header.get("start"), fps=rate) | Chain((link,))
