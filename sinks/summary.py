"""One self-contained page about a run."""

import math
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from string import Template

import cv2
import numpy as np

from isoline.pipeline import Frame, Stream, TrackedObject
from isoline.pipeline.events import Counts, Mark
from isoline.pipeline.log import printable
from isoline.pipeline.picture import Pixels, shrink
from isoline.sinks.files import FileSink
from isoline.sinks.overlay import colour_of

SCENE_WIDTH, HEAT_WIDTH, THUMBNAIL = 960, 160, 64
MOST_POINTS = 200  # of one path
MOST_PATHS = 2000  # drawn; the longest are kept
MOST_BARS = 240
STRIDE = 0.15  # of an object's size: shorter steps are jitter, and add nothing to its distance
REPHOTOGRAPH = 1.3  # times the area at which the thumbnail was taken

Point = tuple[float, float]


def _embedded(image: Pixels, suffix: str = "jpeg") -> str:
    return f"data:image/{suffix};base64,{b64encode(cv2.imencode(f'.{suffix}', image)[1].tobytes()).decode()}"


def _fitted(image: Pixels, side: int) -> Pixels:
    scale = min(1, side / max(image.shape[:2]))
    return shrink(image, (max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))))


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return (
        f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}" if minutes >= 60 else f"{minutes}:{tenths / 10:04.1f}"
    )


def _points(points: Iterable[Iterable[float]]) -> str:
    return " ".join(f"{x + 0.5:.0f},{y + 0.5:.0f}" for x, y in points)


@dataclass(slots=True)
class _Story:
    first: float
    last: float
    at: Point
    path: list[Point] = field(default_factory=list)
    steps: int = 0
    every: int = 1
    distance: float = 0.0
    rest: float = 0.0  # from `at` to where it was last seen
    label: str | None = None
    thumbnail: str = ""
    thumbnail_area: float = 0.0

    def follow(self, found: TrackedObject, frame: Frame) -> None:
        self.label = found.label
        self.last, self.rest = frame.time, math.dist(self.at, found.centroid)
        if self.rest >= STRIDE * math.sqrt(found.area) or not self.path:
            self.distance, self.rest, self.at = self.distance + self.rest, 0.0, found.centroid
            if self.steps % self.every == 0:
                self.path.append(self.at)
            self.steps += 1
            if len(self.path) > MOST_POINTS:
                self.path, self.every = self.path[::2], 2 * self.every
        if found.area > REPHOTOGRAPH * self.thumbnail_area:
            corners = frame.to_picture([found.box[:2], np.add(found.box[:2], found.box[2:])]) + np.array([[-2], [3]])
            (left, top), (right, bottom) = corners.clip(0).astype(int)
            if (part := frame.image[top:bottom, left:right]).size:
                self.thumbnail, self.thumbnail_area = _embedded(_fitted(part, THUMBNAIL)), found.area

    def row(self, identity: int) -> str:
        seconds, distance = self.last - self.first, self.distance + self.rest
        picture = f'<img loading="lazy" alt="" src="{self.thumbnail}">' if self.thumbnail else ""
        cells = (
            picture,
            _clock(self.first),
            _clock(self.last),
            f"{seconds:.1f}",
            f"{distance:.0f}",
            f"{distance / (seconds or math.inf):.0f}",
        )
        name = escape(f"{identity} {self.label or ''}".strip())
        return f'<tr><th><i style="background:rgb{colour_of(identity)}"></i>{name}<td>{"<td>".join(cells)}'


class Summary(FileSink):
    """Paths over the scene, a heat map, activity over time, the counts, and a row for each object."""

    ordered = True

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        self._marks: tuple[Mark, ...] = ()

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._file = self.path.open("w", encoding="utf-8")
        self._stream, self._view, self._began = frame.stream, frame.view, frame.time
        self._scene, self._time, self._frames = _embedded(_fitted(frame.image, SCENE_WIDTH)), frame.time, 0
        self._cell = max(frame.view[2:]) / HEAT_WIDTH
        self._heat = np.zeros([math.ceil(side / self._cell) for side in frame.view[:1:-1]], np.float32)
        self._stories: dict[int, _Story] = {}
        self._bars, self._bar_seconds = np.zeros(MOST_BARS, int), 0.25
        self._earlier = {mark.name: mark for mark in self._marks}  # on the pages of earlier segments

    def write(self, frame: Frame) -> None:
        step, self._time, self._frames = min(frame.time - self._time, 1), frame.time, self._frames + 1
        while (bar := int((frame.time - self._began) / self._bar_seconds)) >= MOST_BARS:
            self._bars, self._bar_seconds = (
                np.pad(self._bars.reshape(-1, 2).max(1), (0, MOST_BARS // 2)),
                2 * self._bar_seconds,
            )
        self._bars[bar] = max(self._bars[bar], len(frame.objects))
        self._marks = (frame.get(Counts) or Counts()).marks
        for found in frame.objects:
            self._stories.setdefault(found.id, _Story(frame.time, frame.time, found.centroid)).follow(found, frame)
        if frame.objects:
            covered = np.zeros(self._heat.shape, np.float32)
            for ring in (outer for found in frame.objects for outer, _ in found.contours):
                cv2.fillPoly(covered, [((ring - self._view[:2]) / self._cell).astype(np.int32)], step)
            self._heat += covered

    def _heat_map(self) -> str:
        level = np.sqrt(cv2.GaussianBlur(self._heat, (0, 0), 1) / max(float(self._heat.max()), 1e-6))
        colours = cv2.applyColorMap((255 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
        return _embedded(np.dstack([colours, (230 * np.minimum(4 * level, 1)).astype(np.uint8)]), "png")

    def _drawing(self) -> str:
        longest = sorted(self._stories.items(), key=lambda item: -item[1].distance)[:MOST_PATHS]
        shapes = [f'<polyline stroke="rgb{colour_of(key)}" points="{_points([*s.path, s.at])}"/>' for key, s in longest]
        for mark in self._marks:
            x, y = mark.points.mean(0)
            shapes.append(
                f'<polygon points="{_points(mark.points)}"/><text x="{x:.0f}" y="{y:.0f}">{escape(mark.name)}</text>'
            )
        return "".join(shapes)

    def _counts(self) -> str:
        rows = [
            f"<tr><th>{escape(mark.name)}<td>{mark.kind}<td>{escape(mark.summary(self._earlier.get(mark.name)))}"
            for mark in self._marks
        ]
        return f'<h2>Counts</h2><table id="counts">{"".join(rows)}</table>' if rows else ""

    def close(self, complete: bool) -> None:
        bars = self._bars[: int((self._time - self._began) / self._bar_seconds) + 1].tolist()
        most, (left, top, width, height) = max(1, *bars), self._view
        with self._file:
            page = Template(files(__package__).joinpath("summary.html").read_text("utf-8")).substitute(
                source=escape(self._stream.source),
                totals=f"{len(self._stories)} objects in {self._frames} frames, {_clock(self._time - self._began)}",
                caution="" if complete else "The input was damaged or not read to its end.",
                view=f"{left:g} {top:g} {width:g} {height:g}",
                place=f'x="{left:g}" y="{top:g}" width="{width:g}" height="{height:g}" preserveAspectRatio="none"',
                lettering=f"{width / 36:.1f}",
                scene=self._scene,
                drawing=self._drawing(),
                heat=self._heat_map(),
                longest_stay=f"{self._heat.max():.1f}",
                bars="".join(f'<rect x="{i}" y="{most - n}" width="1" height="{n}"/>' for i, n in enumerate(bars) if n),
                bar_count=len(bars),
                most=most,
                began=_clock(self._began),
                ended=_clock(self._time),
                counts=self._counts(),
                rows="\n".join(story.row(key) for key, story in sorted(self._stories.items())),
            )
            self._file.write(printable(page))
