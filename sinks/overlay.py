"""Drawing objects on a copy of the picture, straight in YUV so that other pixels stay as decoded."""

import colorsys
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.pipeline import Frame, InputError, Picture, TrackedObject
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.events import Counts, Mark
from isoline.pipeline.objects import Points
from isoline.pipeline.picture import Colour, planes_of, yuv_frame
from isoline.pipeline.units import Units
from isoline.sinks.layout import Layout, Place
from isoline.sinks.lettering import legible, plate

STYLES = ("outline", "fill", "box", "trail", "label")
DEFAULT_STYLE = ("outline", "trail", "label")
TRAIL_SECONDS, TRAIL_POINTS = 2.0, 16
LONGEST_NAME = 24
LETTERS = 11  # pixels, on a picture 400 high
FILL_OPACITY = 0.4
SHIFT = 4  # fractional bits in the coordinates handed to OpenCV

Trails = dict[int, list[tuple[float, ...]]]  # time, x and y for each id
Ink = tuple[int, ...]  # Y, U and V
WHITE: Ink = (235, 128, 128)


def colour_of(identity: int) -> tuple[int, int, int]:
    """An object's red, green and blue. Steps of the golden ratio keep close ids far apart in hue."""
    red, green, blue = colorsys.hsv_to_rgb((0.25 + identity * 0.618034) % 1, 0.8, 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


@lru_cache(1024)
def _ink(identity: int, colour: Colour) -> Ink:
    swatch = Picture(np.full((2, 2, 3), colour_of(identity)[::-1], np.uint8), colour)
    return tuple(int(plane[0, 0]) for plane in swatch.planes)


def check_style(style: str | Iterable[str]) -> tuple[str, ...]:
    """Style names, from a list or from text with commas."""
    parts = style.split(",") if isinstance(style, str) else style
    names = tuple(name for part in parts if (name := part.strip().lower()) not in ("", "none"))
    for name in names:
        if name not in STYLES:
            raise InputError(f"there is no style {name!r}; choose from {', '.join(STYLES)} or none")
    return names


class Canvas:
    """A frame's own copy of its picture, with even sides as encoders need. Takes source coordinates."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        luma, *chroma = frame.picture.planes
        if (odd := (luma.shape[0] % 2, luma.shape[1] % 2)) != (0, 0):
            luma = np.pad(luma, ((0, odd[0]), (0, odd[1])), "edge")
        self.result = yuv_frame([luma, *chroma], frame.picture.colour)
        self.planes = planes_of(self.result)
        self.unit = max(1.0, min(luma.shape) / 400)  # strokes and text grow with the picture

    def shows(self, box: BoxXYWH) -> bool:
        left, top, width, height = self.frame.view
        return left - box[2] <= box[0] <= left + width and top - box[3] <= box[1] <= top + height

    def _fixed(self, rings: Sequence[Points]) -> list[list[NDArray[np.int32]]]:
        """The rings in OpenCV's fixed point, for each plane."""
        points = self.frame.to_picture(np.concatenate(rings))
        ends = np.cumsum([len(ring) for ring in rings]).tolist()
        full, half = ((scaled * (1 << SHIFT)).astype(np.int32) for scaled in (points, points / 2 - 0.25))
        spans = list(zip([0, *ends], ends, strict=False))
        return [[plane[first:last] for first, last in spans] for plane in (full, half, half)]

    def stroke(self, rings: Sequence[Points], ink: Ink, closed: bool = True, weight: float = 1.6) -> None:
        if rings:
            for plane, lines, value, scale in zip(self.planes, self._fixed(rings), ink, (1, 2, 2), strict=True):
                width = max(1, round(weight * self.unit / scale))
                smooth = cv2.LINE_AA if scale == 1 else cv2.LINE_8
                cv2.polylines(plane, lines, closed, value, width, smooth, SHIFT)

    def tint(self, rings: Sequence[Points], ink: Ink) -> None:
        if rings:
            for plane, lines, value in zip(self.planes, self._fixed(rings), ink, strict=True):
                left, top = np.maximum(np.concatenate(lines).min(0) >> SHIFT, 0)
                right, bottom = np.maximum((np.concatenate(lines).max(0) >> SHIFT) + 2, 0)
                if (part := plane[top:bottom, left:right]).size:
                    painted = part.copy()
                    shifted = [line - np.array([left, top], np.int32) * (1 << SHIFT) for line in lines]
                    cv2.fillPoly(painted, shifted, value, cv2.LINE_AA, SHIFT)
                    cv2.addWeighted(painted, FILL_OPACITY, part, 1 - FILL_OPACITY, 0, part)

    def tag(self, glyphs: NDArray[np.float32], place: Place, ink: Ink) -> None:
        """Dark text on a coloured plate."""
        x, y, height, width = place.left // 2, place.top // 2, *(side // 2 for side in glyphs.shape)
        self.planes[0][2 * y : 2 * (y + height), 2 * x : 2 * (x + width)] = 16 + glyphs * (max(ink[0], 150) - 16)
        for plane, value in zip(self.planes[1:], ink[1:], strict=True):
            plane[y : y + height, x : x + width] = value


def _corners(found: TrackedObject) -> Points:
    x, y, width, height = found.box
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], np.float32)


class _Label(NamedTuple):
    key: int | str
    text: str
    ink: Ink
    ring: Points  # what it stands beside


def _name(found: TrackedObject, units: Units | None) -> str:
    name = f"{found.id} {(found.label or '')[:LONGEST_NAME]}".strip()
    return f"{name}: {speed}" if (speed := units and units.caption(found)) else name


def _body(found: TrackedObject, canvas: Canvas) -> Points:
    """The largest piece in sight. The corner of a box can be far from all of them."""
    pieces = [outer for outer, _ in found.contours if len(outer)]
    if len(pieces) > 1:
        return max(pieces, key=lambda ring: (canvas.shows(BoxXYWH(*cv2.boundingRect(ring))), cv2.contourArea(ring)))
    return pieces[0] if pieces else _corners(found)


def _captions(marks: Sequence[Mark]) -> Iterator[str]:
    names = [legible(mark.name[:LONGEST_NAME]) for mark in marks]
    for number, (mark, name) in enumerate(zip(marks, names, strict=True), 1):
        counts = {"now": len(mark.inside), "total": mark.counts["entries"]} if mark.kind == "zone" else mark.counts
        name += f" ({number})" * (names.count(name) > 1)  # cut short, or spelt in Latin letters, two can look alike
        yield f"{name}: " + ", ".join(f"{key} {value}" for key, value in counts.items())


class Overlay:
    """Draws frames in order, remembering where objects have been."""

    def __init__(self, style: str | Iterable[str] = DEFAULT_STYLE) -> None:
        self.style = check_style(style)
        self._trails: Trails = {}
        self._slots: dict[int | str, int] = {}  # where each label was, by id or by a mark's name

    def remember(self, frame: Frame) -> Trails:
        """Add a frame to the trails. The result never changes, so another thread may render it."""
        oldest = (frame.time - TRAIL_SECONDS,)
        trails = {key: trail for key, trail in self._trails.items() if trail[-1] >= oldest}
        for found in frame.objects:
            trail = trails.get(found.id, [])
            trails[found.id] = [*trail[bisect(trail, oldest) :], (frame.time, *found.centroid)]
        self._trails = trails
        return trails

    def draw(self, frame: Frame) -> av.VideoFrame:
        """The annotated picture, as a new 4:2:0 frame."""
        return self.render(frame, self.remember(frame))

    def render(self, frame: Frame, trails: Trails) -> av.VideoFrame:
        canvas = Canvas(frame)
        inked = [(found, _ink(found.id, frame.picture.colour)) for found in frame.objects if canvas.shows(found.box)]
        for found, ink in inked:
            if "fill" in self.style:
                canvas.tint(found.rings, ink)
            if "trail" in self.style:
                trail = trails[found.id]
                path = np.array(trail[:: -1 - len(trail) // TRAIL_POINTS], np.float32)[:, 1:]
                canvas.stroke([path], ink, closed=False, weight=0.7)
            if "box" in self.style:
                canvas.stroke([_corners(found)], ink, weight=1)
            if "outline" in self.style:
                canvas.stroke(found.rings, ink)
        marks = (frame.get(Counts) or Counts()).marks if self.style else ()
        for mark in marks:
            canvas.stroke([mark.points], WHITE, closed=mark.kind == "zone")
        captions = [  # at a corner, since the middle is where things pass
            _Label(mark.name, text, WHITE, mark.points[[mark.points[:, 1].argmin()]])
            for mark, text in zip(marks, _captions(marks), strict=True)
        ]
        units = frame.get(Units)
        names = [_Label(o.id, _name(o, units), ink, _body(o, canvas)) for o, ink in inked if "label" in self.style]
        if captions or names:
            self._letter(canvas, captions, names, [outer for found, _ in inked for outer, _ in found.contours])
        return canvas.result

    def _letter(self, canvas: Canvas, captions: list[_Label], names: list[_Label], bodies: list[Points]) -> None:
        frame, before, self._slots = canvas.frame, self._slots, {}
        layout, placed = Layout(frame.picture.size, canvas.unit), []
        # Captions stay put whatever passes. Then names that had a place choose, so that a newcomer moves nobody.
        for labels, obstacles in (captions, []), (sorted(names, key=lambda name: name.key not in before), bodies):
            layout.avoid([frame.to_picture(ring) for ring in obstacles])
            for key, text, ink, ring in labels:
                glyphs = plate(text, round(LETTERS * canvas.unit))
                if place := layout.place(frame.to_picture(ring), glyphs.shape[1], len(glyphs), before.get(key, 0)):
                    self._slots[key] = place.slot
                    placed.append((glyphs, place, ink))
                    if place.leader:
                        canvas.stroke([frame.to_source(place.leader)], ink, closed=False, weight=0.7)
        for glyphs, place, ink in placed:
            canvas.tag(glyphs, place, ink)
