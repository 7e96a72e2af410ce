"""Finding the spans in which objects move."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import cv2

from isoline.pipeline import Counts, Frame, Frames, TrackedObject, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.episodes import HINDSIGHT, Activity, Episode
from isoline.pipeline.errors import require
from isoline.pipeline.objects import Points
from isoline.pipeline.shapes import check_in_view, polygon

PAUSE = 2.0  # seconds without movement that end an episode
LONGEST_PAUSE = 300.0  # a pause is held in memory, in case its episode goes on
# A visitor stops and then goes on, and is never quite still meanwhile; a parked car is. So an episode waits for one
# that moved in it: until it has been quite still for the first of these seconds, or in one place for the second.
PARKED, LONGEST_STAY = 6.0, 30.0
STIR = 0.005  # of an object's size, by which its outline changes when it is not quite still
PAUSE_FRAMES = 3  # so that each frame of a time-lapse is not an episode
STRIDE = 0.15  # of an object's size: an outline wavers by less
LONGEST_STRIDE = 0.02  # of the picture's width, so that a thing that fills the view need not go far

Zone = str | Sequence[Sequence[float]]


@dataclass(slots=True)
class _Rest:
    """Where an object was when it last moved."""

    box: BoxXYWH
    since: float
    shape: TrackedObject  # as it was when it last stirred
    stirred: float
    seen: float = 0.0
    moved: float = -math.inf  # the last time that it did
    episode: int = 0  # the last that it moved in


def _shift(was: BoxXYWH, now: BoxXYWH, frame: Frame, stride: float) -> float:
    """How far a box has gone. Both its sides must go the same way, or its outline has only grown or shrunk."""
    if math.dist(was, now) < stride / 2:  # as in most frames
        return 0.0
    shifts = []
    for axis in (0, 1):
        near, far = now[axis] - was[axis], now[axis] + now[axis + 2] - was[axis] - was[axis + 2]
        low, high = frame.view[axis] + stride, frame.view[axis] + frame.view[axis + 2] - stride
        # A side at the picture's border stays there while a thing comes or goes.
        near = far if max(was[axis], now[axis]) < low else near
        far = near if min(was[axis] + was[axis + 2], now[axis] + now[axis + 2]) > high else far
        shifts.append(min(abs(near), abs(far)) * (near * far > 0))
    return math.hypot(*shifts)


def _stirs(was: TrackedObject, now: TrackedObject) -> bool:
    least = STIR * math.sqrt(now.area)
    if math.dist(was.centroid, now.centroid) > least:
        return True
    return any(abs(a - b) > 2 * least for a, b in zip(was.box, now.box, strict=True))


def _corners(zone: Zone, frame: Frame) -> Points:
    if not isinstance(zone, str):
        check_in_view(corners := polygon(zone, "an episode's zone"), "an episode's zone", frame.stream.size)
        return corners
    known = {mark.name: mark.points for mark in (frame.get(Counts) or Counts()).marks if mark.kind == "zone"}
    require(zone in known, f"there is no zone {zone!r} to limit episodes to; the zones are {list(known)}")
    return known[zone]


def _is_in(found: TrackedObject, corners: Points) -> bool:
    """By its centroid, or by its foot, since zones are often drawn on the ground."""
    foot = found.centroid[0], found.box[1] + found.box[3]
    return any(cv2.pointPolygonTest(corners, point, False) >= 0 for point in (found.centroid, foot))


class _Episodes:
    def __init__(self, counts: Callable[[TrackedObject], bool], pause: float) -> None:
        self.counts, self.pause = counts, pause
        self.rests: dict[int, _Rest] = {}
        self.open: Episode | None = None
        self.last = Episode(0, 0, -math.inf)
        self.still = 0  # frames since a movement
        self.outages, self.time = 0, -math.inf

    def _moved(self, frame: Frame) -> Iterator[tuple[TrackedObject, _Rest, float]]:
        """Each object that has gone a stride, and when it set out."""
        oldest, self.time = min(frame.time - self.pause, self.time), frame.time  # it may be hidden for a moment
        if len(self.rests) != len(frame.objects):
            self.rests = {key: rest for key, rest in self.rests.items() if rest.seen >= oldest}
        for found in frame.objects:
            rest = self.rests[found.id] = self.rests.get(found.id) or _Rest(found.box, frame.time, found, frame.time)
            rest.seen = frame.time
            if _stirs(rest.shape, found):
                rest.shape, rest.stirred = found, frame.time
            stride = min(STRIDE * math.sqrt(found.area), LONGEST_STRIDE * frame.view.width)
            if found.state != "resting" and _shift(rest.box, found.box, frame, stride) > stride:
                since, rest.box, rest.since = rest.since, found.box, frame.time
                if self.counts(found):
                    rest.moved = frame.time
                    yield found, rest, since

    def _was_lost(self, frame: Frame) -> bool:
        gaps, before = frame.stream.gaps, self.outages
        while len(gaps) > self.outages and gaps[self.outages].end <= frame.time:
            self.outages += 1
        return self.outages > before

    def _is_over(self, episode: Episode, time: float, movers: list[_Rest]) -> bool:
        if self.still < PAUSE_FRAMES or time - episode.end <= self.pause:
            return False
        staying = [rest for rest in self.rests.values() if rest.episode == episode.number]
        staying = [rest for rest in staying if time - rest.stirred <= PARKED and time - rest.moved <= LONGEST_STAY]
        # Someone else's passing is an episode of its own.
        goes_on = any(mover.box.gap_to(rest.box) < 0 for mover in movers for rest in staying)
        return not (goes_on if movers else staying)

    def at(self, frame: Frame) -> Activity:
        if lost := self._was_lost(frame):
            self.rests = {}
        moved = list(self._moved(frame))
        if self.open and (lost or self._is_over(self.open, frame.time, [rest for _, rest, _ in moved])):
            self.last, self.open = self.open, None
        self.still += 1
        for found, rest, since in moved:
            start = max(since, frame.time - HINDSIGHT, self.last.end)
            episode = self.open or Episode(self.last.number + 1, start, start)
            zones = (mark.name for mark in (frame.get(Counts) or Counts()).marks if found.id in mark.inside)
            self.open = Episode(
                episode.number,
                episode.start,
                frame.time,
                episode.objects + (rest.episode != episode.number),
                tuple(sorted({*episode.labels, *filter(None, [found.label])})),
                tuple(sorted({*episode.zones, *zones})),
            )
            rest.episode, self.still = episode.number, 0
        moving = (found for found in frame.objects if frame.time - self.rests[found.id].moved <= HINDSIGHT)
        return Activity(self.open, tuple(moving) if self.open else ())


def check_limits(min_area: float = 0, max_area: float = math.inf, pause: float = PAUSE) -> None:
    require(0 <= min_area <= max_area, "an episode's smallest area is from 0 to its largest")
    require(0 < pause <= LONGEST_PAUSE, f"an episode's pause is above 0 and up to {LONGEST_PAUSE:g} s, not {pause:g}")


@stage(needs=[TrackedObject], provides=[Activity])
def find_episodes(
    frames: Frames,
    *,
    zones: Sequence[Zone] = (),
    labels: Collection[str] = (),
    min_area: float = 0,
    max_area: float = math.inf,
    pause: float = PAUSE,
) -> Iterator[Frame]:
    """Add `Activity`. An episode lasts until nothing has moved for `pause` seconds, and no visitor has only stopped.

    Only objects with one of the `labels`, within the areas and in one of the `zones` count. A zone is a polygon, or
    the name of one that is counted.
    """
    check_limits(min_area, max_area, pause)
    wanted = {label.strip().casefold() for label in ([labels] if isinstance(labels, str) else labels)}
    polygons: list[Points] = []

    def counts(found: TrackedObject) -> bool:
        named = not wanted or (found.label or "").casefold() in wanted
        return named and min_area <= found.area <= max_area and (not zones or any(_is_in(found, p) for p in polygons))

    episodes = _Episodes(counts, pause)
    for frame in frames:
        polygons = polygons or [_corners(zone, frame) for zone in ([zones] if isinstance(zones, str) else zones)]
        yield frame.add(episodes.at(frame))
