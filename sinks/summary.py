"""One self-contained page on which a run can be checked."""

import math
import os
from array import array
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import cv2
import numpy as np

from isoline.pipeline import Frame, Stream, TrackedObject
from isoline.pipeline.doubts import Doubt, Doubts, Headcount
from isoline.pipeline.events import Counts, Mark
from isoline.pipeline.tabulate import Table, Tabulator
from isoline.pipeline.units import is_cut
from isoline.sinks.files import FileSink
from isoline.sinks.overlay import colour_of
from isoline.sinks.page import asset, embedded, page
from isoline.sinks.scenery import Backdrop, Heat, close_up

PORTRAIT, DOUBT_PICTURE = 80, 160  # pixels
MOST_DOUBT_PICTURES = 1000
REPHOTOGRAPH = 1.3  # times as good as the portrait that an object has
PARTIAL = 0.1  # the worth of a view of only part of it
MOST_POINTS, ALL_POINTS = 4000, 300_000  # of one path, and of the page
STRIDE = 0.15  # of an object's size: shorter steps are not drawn
MOST_BARS, MOST_INTERVALS = 480, 40
ROUND_SECONDS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200
DAY = 86400
SILENCE = 2.0  # seconds without a frame after which nothing is known of the scene
PLAYABLE = ".mp4", ".webm"  # in every browser


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(slots=True)
class _Look:
    """What the page shows of an object, beside its row in the table."""

    at: tuple[float, float]  # the path's last point
    end: tuple[float, float]
    path: "array[float]" = field(default_factory=lambda: array("f"))
    stride: float = STRIDE
    portrait: bytes | None = None
    worth: float = 0.0

    def follow(self, found: TrackedObject, frame: Frame) -> None:
        self.end = found.centroid
        if not self.path or math.dist(self.at, self.end) >= self.stride * math.sqrt(found.area + 1):
            self.at = self.end
            self.path.extend(self.at)
            if len(self.path) > 2 * MOST_POINTS:
                self.path = array("f", np.reshape(self.path, (-1, 2))[::2].tobytes())
                self.stride *= 1.5
        if found.area > REPHOTOGRAPH * self.worth:
            is_whole = found.state in ("moving", "resting") and not is_cut(found.box, frame.stream.size, False)
            worth = found.area * (1 if is_whole else PARTIAL)
            if worth > REPHOTOGRAPH * self.worth and (portrait := close_up(frame, [found], PORTRAIT)):
                self.portrait, self.worth = portrait, worth

    def simplified(self, slack: float) -> np.ndarray:
        points = np.array([*self.path, *self.end], np.float32).reshape(-1, 2)
        return np.asarray(cv2.approxPolyDP(points, slack, False)).reshape(-1, 2).round().astype(np.int32)


def _listed(table: Table) -> dict[str, Any]:
    columns = [name for name in table.columns if name not in ("source", "unit")]
    return {"columns": columns, "rows": [[row.get(name) for name in columns] for row in table.rows]}


class Digest:
    """Takes a run's frames in order, and makes its page. `earlier` are the marks as a former page left them."""

    def __init__(self, first: Frame, earlier: tuple[Mark, ...] = ()) -> None:
        self.stream, self._view, self._earlier = first.stream, first.view, {mark.name: mark for mark in earlier}
        self.began = self.ended = first.time
        self.marks, self.frames = earlier, 0
        self._tables, self._backdrop, self._heat = Tabulator(), Backdrop(first), Heat(first)
        self._miscounted: Headcount | None = None
        self._looks: dict[int, _Look] = {}
        self._doubts: list[tuple[Doubt, bytes | None]] = []
        self._bars, self._bar_seconds = np.zeros(MOST_BARS, int), 1 / float(first.stream.rate)
        self._longest_step = max(SILENCE, 3 * self._bar_seconds)

    def add(self, frame: Frame) -> None:
        step = frame.time - self.ended if frame.time - self.ended <= self._longest_step else 0
        self.ended, self.frames, self.marks = frame.time, self.frames + 1, (frame.get(Counts) or Counts()).marks
        self._miscounted = frame.get(Headcount) or self._miscounted
        self._tables.add(frame)
        self._backdrop.add(frame)
        self._heat.add(frame, step)
        while self._bar(frame.time) >= MOST_BARS:
            self._bars = np.pad(self._bars.reshape(-1, 2).max(1), (0, MOST_BARS // 2))
            self._bar_seconds *= 2
        if frame.objects:  # and through any frames that were dropped
            last = self._bar(frame.time)
            bars = self._bars[min(self._bar(frame.time - step) + 1, last) : last + 1]
            np.maximum(bars, len(frame.objects), out=bars)
        for found in frame.objects:
            if found.id not in self._looks:
                self._looks[found.id] = _Look(found.centroid, found.centroid)
            self._looks[found.id].follow(found, frame)
        for doubt in (frame.get(Doubts) or Doubts()).moments:
            objects = [found for found in frame.objects if found.id in doubt.ids]
            is_shown = objects and len(self._doubts) < MOST_DOUBT_PICTURES
            self._doubts.append((doubt, close_up(frame, objects, DOUBT_PICTURE) if is_shown else None))

    def _bar(self, time: float) -> int:
        return int((time - self.began) / self._bar_seconds + 1e-3)

    @property
    def totals(self) -> str:
        objects, frames = _counted(len(self._looks), "object"), _counted(self.frames, "frame")
        return f"{objects} in {frames}, {clock(self.ended - self.began)}"

    def _gaps(self) -> list[tuple[float, float | None]]:
        """The outages that began on this page. One that is not over has no end."""
        gaps: dict[float, float | None] = {} if self.stream.lost is None else {self.stream.lost: None}
        gaps |= dict(self.stream.gaps)
        return sorted(
            (start, end) for start, end in gaps.items() if self.began <= start <= self.ended + self._longest_step
        )

    def caution(self, complete: bool) -> str:
        """Why the page may mislead, in words."""
        words = []
        if count := self._miscounted:
            words.append(f"The run was told of {_counted(count.given, 'object')}, but the video shows {count.seen}.")
        if gaps := self._gaps():
            seconds = sum(end - start for start, end in gaps if end is not None)
            words.append(
                f"The camera was lost {_counted(len(gaps), 'time')}{f', for {clock(seconds)}' * bool(seconds)}."
            )
            words.append("Nothing was seen or counted meanwhile.")
        if not complete and self.stream.damaged:
            words.append("Damaged or missing parts of the input were skipped.")
        elif not (complete or gaps):
            words.append("The input was not read to its end.")
        return " ".join(words)

    def _videos(self, folder: Path) -> list[tuple[float, str]]:
        """The starts and addresses of the run's videos of this time. Of those with one start, the best comes last."""
        videos = sorted(self.stream.videos, key=lambda video: (video[1], video[0].suffix.lower() in PLAYABLE))
        first = max((start for _, start in videos if start <= self.began), default=self.began)

        def address(path: Path) -> str:
            if path.anchor != folder.anchor:
                return path.as_uri()
            return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))

        return [(start, address(path.resolve())) for path, start in videos if first <= start <= self.ended]

    def _data(self, folder: Path | None) -> dict[str, Any]:
        length, units = self.ended - self.began, self._tables.units
        least = max(length / MOST_INTERVALS, 1 / float(self.stream.rate))
        interval = next((s for s in ROUND_SECONDS if s >= least), DAY * math.ceil(least / DAY))
        looks = sorted(self._looks.items())
        paths = [look.simplified(max(self._view[2:]) / 1500) for _, look in looks]
        every = 1 + sum(map(len, paths)) // ALL_POINTS
        day = self.stream.time_of_day(0)
        return {
            "view": tuple(self._view),
            "span": (self.began, self.ended + 1 / float(self.stream.rate)),
            "day": day and day.replace(tzinfo=None).isoformat(timespec="milliseconds"),
            "gaps": self._gaps(),
            "videos": self._videos(folder) if folder else [],
            "judged": "objects" in self.stream.settings,  # only then are doubts looked for
            "offered": folder is not None,
            "unit": units.unit if units else "px",
            "speedUnit": units and units.speed_unit,
            "marks": [[mark.name, mark.kind, mark.points.tolist(), list(mark.counts)] for mark in self.marks],
            "bars": [self._bar_seconds, self._bars[: self._bar(self.ended) + 1].tolist()],
            "interval": interval,
            "objects": _listed(self._tables.objects()),
            "events": _listed(self._tables.events()),
            "intervals": _listed(self._tables.intervals(interval)),
            "doubts": _listed(self._tables.doubts()),
            "doubtPictures": [jpeg and embedded(jpeg) for _, jpeg in sorted(self._doubts, key=lambda pair: pair[0])],
            "looks": [
                [
                    key,
                    colour_of(key),
                    look.portrait and embedded(look.portrait),
                    np.r_[path[:-1:every], path[-1:]].ravel(),
                ]
                for (key, look), path in zip(looks, paths, strict=True)
            ],
        }

    def page(self, complete: bool, folder: Path | None = None) -> str:
        """With the `folder` that the page will lie in, it can play the run's videos."""
        counts = (
            f'<tr><th class="text">{escape(mark.name)} <small>{mark.kind}</small>'
            f'<td class="text">{escape(mark.summary(self._earlier.get(mark.name)))}'
            for mark in self.marks
        )
        left, top, width, height = np.subtract(self._view, (0.5, 0.5, 0, 0))  # as source pixels' centres count
        body = Template(asset("summary.html")).substitute(
            counts="".join(counts),
            source=escape(self.stream.source),
            totals=self.totals,
            caution=self.caution(complete),
            view=f"{left:g} {top:g} {width:g} {height:g}",
            shape=f"{width / height:.5f}",
            place=f'x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}" preserveAspectRatio="none"',
            scene=embedded(self._backdrop.picture()),
            heat=embedded(self._heat.picture(), "png"),
            longest_stay=clock(float(self._heat.seconds.max())),
        )
        return page(self.stream.source, body, asset("charts.js") + asset("summary.js"), self._data(folder))


class Summary(FileSink):
    """A page of paths, counts over time, doubtful moments and tables. It plays moments of a video of the same run."""

    ordered = True

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        self._marks: tuple[Mark, ...] = ()  # as the last segment left them

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._file = self.path.open("w", encoding="utf-8", newline="\n")
        self._digest = Digest(frame, self._marks)

    def write(self, frame: Frame) -> None:
        self._digest.add(frame)

    def close(self, complete: bool) -> None:
        with self._file:
            if self._digest.frames:
                self._marks = self._digest.marks
                self._file.write(self._digest.page(complete, self.path.resolve().parent))
