"""Zones and counting lines."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from isoline.pipeline import Frame, Frames, InputError, TrackedObject, stage
from isoline.pipeline.errors import require
from isoline.pipeline.events import Counts, Event, Mark
from isoline.pipeline.objects import polygon

# An object has changed sides once its centroid is this share of its size past the boundary.
# So one that lingers on the boundary counts once, however it jitters.
CLEARANCE = 0.25
GONE_SECONDS = 4.0  # out of sight for as long as the tracker would still give it its id back


@dataclass
class _Visitor:
    side: bool  # the side that it was last clearly on
    leaning: bool  # the side that its centroid was last on
    point: complex
    seen: float
    since: float  # when its centroid last changed sides
    entered: float = 0.0
    through: bool = False  # whether that change went between the line's ends


def _reported(frame: Frame, events: list[Event], mark: Mark) -> Frame:
    if (mark.points.max(0) < -1).any() or (mark.points.min(0) > frame.stream.size).any():
        raise InputError("{} {!r} lies outside the {}x{} picture".format(mark.kind, mark.name, *frame.stream.size))
    before = frame.get(Counts) or Counts()
    require(all(other.name != mark.name for other in before.marks), f"two zones or lines are named {mark.name!r}")
    return frame.add(Counts((*before.events, *events), (*before.marks, mark)))


def _gone(visitors: dict[int, _Visitor], time: float) -> list[tuple[int, _Visitor]]:
    return [(key, visitors.pop(key)) for key in [key for key, v in visitors.items() if time - v.seen > GONE_SECONDS]]


def _clearance(found: TrackedObject) -> float:
    return CLEARANCE * math.sqrt(found.area)


@stage(needs=[TrackedObject], provides=[Counts])
def count_zone(frames: Frames, name: str, points: Sequence[Sequence[float]]) -> Iterator[Frame]:
    """Count entries, exits and seconds inside a polygon, by centroid. An object that vanishes inside has left."""
    corners = polygon(points, f"zone {name!r}")
    # A narrow zone has no point that is a large object's clearance from its edge.
    deepest = cv2.contourArea(corners) / max(cv2.arcLength(corners, True), 1e-6) / 2
    visitors: dict[int, _Visitor] = {}
    entries = exits = 0
    finished = 0.0
    for frame in frames:
        events, leaving = [], [(key, v, v.seen) for key, v in _gone(visitors, frame.time) if v.side]
        for found in frame.objects:
            depth = cv2.pointPolygonTest(corners, found.centroid, True)
            inside, new = depth >= 0, found.id not in visitors
            visitor = visitors.setdefault(found.id, _Visitor(False, inside, 0j, frame.time, frame.time))
            if inside != visitor.leaning:
                visitor.leaning, visitor.since = inside, frame.time
            visitor.seen = frame.time
            if not visitor.side and inside and (new or depth >= min(_clearance(found), deepest)):
                visitor.side, visitor.entered, entries = True, visitor.since, entries + 1
                events.append(Event("enter", name, found.id))
            elif visitor.side and -depth >= _clearance(found):
                visitor.side = False
                leaving.append((found.id, visitor, visitor.since))
        for key, visitor, time in leaving:
            events.append(Event("exit", name, key, seconds=round(time - visitor.entered, 3)))
            exits, finished = exits + 1, finished + time - visitor.entered
        present = {key: v.seen - v.entered for key, v in visitors.items() if v.side}
        counts = {"entries": entries, "exits": exits, "seconds": round(finished + sum(present.values()), 3)}
        yield _reported(frame, events, Mark(name, "zone", corners, counts, frozenset(present)))


@stage(needs=[TrackedObject], provides=[Counts])
def count_line(frames: Frames, name: str, start: Sequence[float], end: Sequence[float]) -> Iterator[Frame]:
    """Count centroids that cross a line between its ends: left and right, or up and down if it lies flatter."""
    ends = polygon([start, end], f"line {name!r}", 2)
    origin, length = complex(*ends[0]), complex(*ends[1] - ends[0])
    require(length != 0, f"line {name!r} needs two different ends")
    if abs(length.imag) >= abs(length.real):
        directions = ("right", "left") if length.imag > 0 else ("left", "right")
    else:
        directions = ("up", "down") if length.real > 0 else ("down", "up")
    visitors: dict[int, _Visitor] = {}
    counts = dict.fromkeys(sorted(directions), 0)
    for frame in frames:
        settled = _gone(visitors, frame.time)  # one that vanishes just past the line has crossed it
        for found in frame.objects:
            point = (complex(*found.centroid) - origin) / length  # the line runs from 0 to 1
            side = point.imag > 0
            visitor = visitors.setdefault(found.id, _Visitor(side, side, point, frame.time, frame.time))
            if side != visitor.leaning:
                share = visitor.point.imag / (visitor.point.imag - point.imag)
                visitor.through = bool(0 <= np.interp(share, (0, 1), (visitor.point.real, point.real)) <= 1)
            visitor.leaning, visitor.point, visitor.seen = side, point, frame.time
            if abs(point.imag * length) >= _clearance(found):
                settled.append((found.id, visitor))
        events = []
        for key, visitor in settled:
            if visitor.side != visitor.leaning and visitor.through:
                events.append(Event("cross", name, key, directions[visitor.leaning]))
                counts[directions[visitor.leaning]] += 1
            visitor.side = visitor.leaning
        yield _reported(frame, events, Mark(name, "line", ends, dict(counts)))
