"""A file that was tracked in overlapping parts, as one run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isoline.pipeline import Frame, Frames, Hidden, Source, Stream, TrackedObject, stage
from isoline.pipeline.boxes import overlaps
from isoline.pipeline.log import LogReader
from isoline.stages.sources.recorded import Span, VideoFile, play

RUN_UP = 10.0  # seconds that a part tracks before it is needed
COMPARED = 5.0  # seconds on each side of a seam over which objects are matched. A part runs on for as long
FEWEST_FRAMES = 50  # in those seconds; a time-lapse gets more of them
ALIKE = 0.3  # the mean overlap of two parts' extents, from which they are one object
INSTANT = 2e-5


class Seen(NamedTuple):
    time: float  # in the source
    objects: tuple[TrackedObject, ...]
    hidden: tuple[TrackedObject, ...]


class Part(NamedTuple):
    """One share of a file. It is needed from `start`, and until `end` or soon after."""

    start: float
    end: float
    latest: float  # that it may hand over
    pace: float  # how many times as long the margins are
    first: bool

    def span(self) -> Span:
        return Span(self.start - RUN_UP * self.pace * (not self.first), self.latest + COMPARED * self.pace)


def parts_of(span: Span, length: float, rate: float, number: int) -> list[Part]:
    pace = max(1.0, FEWEST_FRAMES / rate / COMPARED)
    seams = np.linspace(span.start, min(span.end, length), number + 1).tolist()
    parts = [Part(a, b, b + (b - a) / 2, pace, a == span.start) for a, b in pairwise(seams)]
    return [*parts[:-1], parts[-1]._replace(end=math.inf, latest=span.end - COMPARED * pace)]


@stage(needs=[TrackedObject], provides=[])
def until_seam(frames: Frames, part: Part) -> Iterator[Frame]:
    """End a part once the next one can take over. What has been at rest since that began is only scenery to it."""
    unknown: set[int] | None = None
    clear = part.end
    for frame in frames:
        time = frame.stream.start + frame.time
        if time >= part.end - RUN_UP * part.pace:
            resting = {found.id for found in frame.objects if found.state != "moving"}
            unknown = resting if unknown is None else unknown & resting
            clear = max(clear, time + RUN_UP * part.pace) if unknown else clear
        if time > clear + COMPARED * part.pace:
            return frames.enough()
        yield frame
    return None


def _seen(log: LogReader, since: float = -math.inf) -> Iterator[Seen]:
    every = (Seen(log.header["start"] + logged.time, logged.objects, logged.hidden) for logged in log)
    return (seen for seen in every if seen.time >= since - INSTANT)


def _same(old: Iterable[Seen], new: Iterable[Seen]) -> dict[int, int]:
    """For ids of the new part, those of the old that were in the same places."""
    shared, frames = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for one, other in zip(old, new, strict=False):
        was, now = one.objects + one.hidden, other.objects + other.hidden
        for (row, column), share in np.ndenumerate(overlaps([f.extent for f in was], [f.extent for f in now])):
            shared[was[row].id, now[column].id] += share  # type: ignore[assignment]
            frames[was[row].id, now[column].id] += 1
    same: dict[int, int] = {}
    for (before, after), total in shared.most_common():
        if total > ALIKE * frames[before, after] and after not in same and before not in same.values():
            same[after] = before
    return same


def stitched(logs: list[LogReader], ends: list[float], reach: float) -> Iterator[Seen]:
    """Every frame once, with ids that go on across the seams. A log hands over `reach` before its end."""
    fresh = count(1)
    ids, frames = defaultdict[int, int](fresh.__next__), _seen(logs[0])
    for following, end in zip([*logs[1:], None], [*ends[:-1], math.inf], strict=True):
        seam, shared = end - reach, list[Seen]()
        for seen in frames:
            if seen.time >= seam - reach:
                shared.append(seen)
            if seen.time < seam:
                renamed = (tuple(found.replace(id=ids[found.id]) for found in some) for some in seen[1:])
                yield Seen(seen.time, *renamed)
        if following:
            later = _seen(following, shared[0].time)
            again = [seen for _, seen in zip(shared, later, strict=False)]
            same = {new: ids[old] for new, old in _same(shared, again).items() if old in ids}
            done = sum(seen.time < seam for seen in shared)
            ids, frames = defaultdict(fresh.__next__, same), chain(again[done:], later)


@dataclass(frozen=True)
class Stitched(Source):
    """The file's frames with their objects. A picture is decoded only if it is used."""

    file: VideoFile
    logs: tuple[Path, ...]
    ends: tuple[float, ...]  # the time in the source of each log's last frame
    pace: float
    provides = (TrackedObject, Hidden)

    def describe(self, stream: Stream) -> None:
        self.file.describe(stream)

    def frames(self, stream: Stream) -> Iterator[Frame]:
        decoder, rereader = self.file._decoder(stream), self.file.rereader(stream)
        keyframes = play(decoder, decoder.packets(), self.file.span)
        key = next(keyframes)
        decoder.video.cctx.skip_frame = "NONKEY"
        logs, ahead = [LogReader(path) for path in self.logs], 0.0 if stream.listeners or stream.taps else math.inf
        for index, seen in enumerate(stitched(logs, list(self.ends), COMPARED * self.pace)):
            time = round(seen.time - stream.start, 6)
            while ahead <= time:  # reading on is what hands the audio and the packets to the sinks
                ahead = (key := following).time if (following := next(keyframes, None)) else math.inf
            picture = rereader.stand_in(index, seen.time, key.picture)
            yield Frame(index, time, picture, stream, tuple(sorted(seen.objects, key=lambda found: found.id))).add(
                Hidden(seen.hidden)
            )
        stream.damaged = sum((log.end or {}).get("damaged", 1) for log in logs)
