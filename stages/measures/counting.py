"""Zones and counting lines."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np

from isoline.pipeline import Frame, Frames, TrackedObject, stage
from isoline.pipeline.events import Counts, Event, Mark, directions
from isoline.pipeline.links import in_order
from isoline.pipeline.objects import Points
from isoline.pipeline.shapes import check_in_view, line, polygon

# An object has changed sides once its centroid is this share of its size past the boundary.
# So one that lingers on the boundary counts once, however it jitters.
CLEARANCE = 0.25
# An object is gone once it has been out of sight for both of these, so that time-lapse counts as any video does.
GONE_SECONDS, GONE_FRAMES = 4.0, 25


@dataclass(slots=True)
class _Visitor:
    side: bool  # the side that it was last clearly on
    leaning: bool  # the side that its centroid was last on
    point: complex
    seen: float
    since: float  # when its centroid last changed sides
    entered: float = 0.0
    label: str | None = None
    missed: int = 0  # frames in a row
    through: bool = False  # whether that change went between the line's ends


def _reported(frame: Frame, events: list[Event], mark: Mark) -> Frame:
    return frame.add((frame.get(Counts) or Counts()).with_mark(mark, events))


def _watched(
    frames: Iterator[Frame], visitors: dict[int, _Visitor], name: str, points: Points
) -> Iterator[tuple[Frame, list[tuple[int, _Visitor]]]]:
    """Each frame, with the visitors who are gone by then. At a file's end, that is all who are out of sight."""
    if (frame := next(frames, None)) is not None:
        check_in_view(points, name, frame.stream.size)
    while frame is not None:
        live = frame.stream.live
        following = None if live else next(frames, None)
        is_last, present, gone = not live and following is None, {found.id for found in frame.objects}, []
        for key, visitor in visitors.items():
            visitor.missed = 0 if key in present else visitor.missed + 1
            if visitor.missed and (
                is_last or (visitor.missed > GONE_FRAMES and frame.time - visitor.seen > GONE_SECONDS)
            ):
                gone.append(key)
        yield frame, [(key, visitors.pop(key)) for key in gone]
        frame = next(frames, None) if live else following


def _clearance(found: TrackedObject) -> float:
    return CLEARANCE * math.sqrt(found.area)


@stage(needs=[TrackedObject], provides=[Counts], check=in_order)
def count_zone(frames: Frames, name: str, points: Sequence[Sequence[float]]) -> Iterator[Frame]:
    """Count entries, exits and seconds inside a polygon, by centroid. An object that vanishes inside has left."""
    return _at_zone(frames, Mark.new(name, "zone", polygon(points, f"zone {name!r}")))


def _at_zone(frames: Iterator[Frame], mark: Mark) -> Iterator[Frame]:
    name, corners = mark.name, mark.points
    # A narrow zone has no point that is a large object's clearance from its edge.
    deepest = cv2.contourArea(corners) / max(cv2.arcLength(corners, True), 1e-6) / 2
    visitors: dict[int, _Visitor] = {}
    for frame, gone in _watched(frames, visitors, f"zone {name!r}", corners):
        events, leaving = [], [(key, v, v.seen) for key, v in gone if v.side]
        for found in frame.objects:
            depth = cv2.pointPolygonTest(corners, found.centroid, True)
            inside, new = depth >= 0, found.id not in visitors
            if new:
                visitors[found.id] = _Visitor(False, inside, 0j, frame.time, frame.time)
            visitor = visitors[found.id]
            if inside != visitor.leaning:
                visitor.leaning, visitor.since = inside, frame.time
            visitor.seen, visitor.label = frame.time, found.label
            if not visitor.side and inside and (new or depth >= min(_clearance(found), deepest)):
                visitor.side, visitor.entered = True, visitor.since
                events.append(Event("enter", name, found.id, label=found.label, time=visitor.since))
            elif visitor.side and -depth >= _clearance(found):
                visitor.side = False
                leaving.append((found.id, visitor, visitor.since))
        for key, visitor, time in leaving:
            events.append(Event("exit", name, key, None, round(time - visitor.entered, 3), visitor.label, time))
        mark, stays = mark.after(events), sum([v.seen - v.entered for v in visitors.values() if v.side])
        yield _reported(frame, events, mark.with_stays(stays) if stays else mark)


@stage(needs=[TrackedObject], provides=[Counts], check=in_order)
def count_line(frames: Frames, name: str, start: Sequence[float], end: Sequence[float]) -> Iterator[Frame]:
    """Count centroids that cross a line between its ends: left and right, or up and down if it lies flatter."""
    return _at_line(frames, Mark.new(name, "line", line([start, end], f"line {name!r}")))


def _at_line(frames: Iterator[Frame], mark: Mark) -> Iterator[Frame]:
    name, ends = mark.name, mark.points
    origin, length = complex(*ends[0].tolist()), complex(*(ends[1] - ends[0]).tolist())
    ways = directions(ends)
    visitors: dict[int, _Visitor] = {}
    # One that vanishes just past the line has crossed it.
    for frame, settled in _watched(frames, visitors, f"line {name!r}", ends):
        for found in frame.objects:
            point = (complex(*found.centroid) - origin) / length  # the line runs from 0 to 1
            side = point.imag > 0
            if (visitor := visitors.get(found.id)) is None:
                visitor = visitors[found.id] = _Visitor(side, side, point, frame.time, frame.time)
            if side != visitor.leaning:
                share = visitor.point.imag / (visitor.point.imag - point.imag)
                visitor.through = bool(0 <= np.interp(share, (0, 1), (visitor.point.real, point.real)) <= 1)
                visitor.since = round(visitor.seen + share * (frame.time - visitor.seen), 6)
            visitor.leaning, visitor.point, visitor.seen, visitor.label = side, point, frame.time, found.label
            if side != visitor.side and abs(point.imag * length) >= _clearance(found):
                settled.append((found.id, visitor))
        events = []
        for key, visitor in settled:
            if visitor.side != visitor.leaning and visitor.through:
                events.append(Event("cross", name, key, ways[visitor.leaning], label=visitor.label, time=visitor.since))
            visitor.side = visitor.leaning
        yield _reported(frame, events, mark := mark.after(events))


@stage(needs=[TrackedObject], provides=[])
def recount(frames: Frames) -> Iterator[Frame]:
    """Count again at the zones and lines that came with a log, and have not been counted since."""
    if (first := next(frames, None)) is None:
        return
    counted: Iterator[Frame] = chain([first], frames)
    for old in (mark for mark in (first.get(Counts) or Counts()).marks if not mark.counted):
        mark = Mark.new(old.name, old.kind, old.points)._replace(counted=False)  # so a later one can still replace it
        counted = (_at_zone if mark.kind == "zone" else _at_line)(counted, mark)
    yield from counted
