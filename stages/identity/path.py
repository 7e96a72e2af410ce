"""One thing's outlines over time."""

import math
from bisect import bisect_left
from collections import Counter, deque
from dataclasses import dataclass

from isoline.numerics.compiled import Floats
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.motion import Motion
from isoline.stages.identity.parameters import Parameters
from isoline.stages.outlines.hints import Detected
from isoline.stages.outlines.records import Outline

LOOKS = 16  # that are remembered, of which a new path gathers ten before it is matched


@dataclass(slots=True)
class Belief:
    """What `existence` makes of a path."""

    sure: Moment  # when it was last seen, or if a detector has found it, last found or plain to see
    until: int  # the last frame in which it is believed in
    odds: float = 0.0
    real: bool = False  # it has been proved, whatever has happened since
    missed: bool = False  # by the detector, since its last box
    travel: complex = 0j
    shift: complex = 0j  # its last
    blamed: tuple[int, int, int] | None = None  # where it counts as clutter
    weighed: bool = False  # as a sign of weather
    wandered: float = 0.0  # the length of its way
    furthest: float = 0.0
    rests_at: complex = 0j
    moved: float = math.inf  # when it was last elsewhere, in real seconds
    asleep: bool = False  # it has rested for so long that it has become background


class Looks:
    """Its colours of late, from frames in which most of it showed."""

    def __init__(self) -> None:
        self._kept: deque[Floats] = deque(maxlen=LOOKS)
        self._sum: Floats | None = None
        self._time = -math.inf

    def add(self, outline: Outline, now: Moment, interval: float) -> None:
        if (
            outline.colours is not None
            and now.time - self._time >= interval
            and (outline.hidden < 0.5 or not self._kept)
        ):
            self._kept.append(outline.colours)
            self._time, self._sum = now.time, None

    def extend(self, later: "Looks") -> None:
        self._kept.extend(later._kept)
        self._sum = None

    def sum(self) -> Floats | None:
        if self._sum is None and self._kept:
            self._sum = sum(self._kept, 0 * self._kept[0])
        return self._sum


class Ties:
    """What `grouping` makes of a path."""

    def __init__(self, kin: int, alone: float) -> None:
        self.kin = kin  # shared by all that come of one level set
        self.alone = alone  # seconds for which it has been clear of all others
        self.beside = True  # it is near something larger, whose shadow it may be
        self.host: Path | None = None  # that it is a piece of now
        self.numbers: list[int] = []  # of the frames in which it was a piece,
        self.hosts: list[Path] = []  # and of what


class Path:
    """A tracklet, and those that have been found to follow it."""

    def __init__(self, outline: Outline, now: Moment, parameters: Parameters, parent: "Path | None") -> None:
        self.parameters, self.first, self.last = parameters, now, now
        self.outline, self.seen = outline, dict[int, Outline]()  # the latest; and by the frame's number
        self.at_border = self.came_in = now.at_border(outline.box)
        self.motion: Motion = Motion(outline, parent.motion.velocity if parent else 0j, parameters)
        self.belief, self.looks = Belief(now, now.number), Looks()
        share = min(1, outline.area / parent.motion.size**2) if parent else 0
        self.ties: Ties = Ties(parent.ties.kin, parent.ties.alone * share**2) if parent else Ties(outline.key, 0.0)
        self.parent = parent  # that it parted from
        self.restless = outline.restless  # where it started
        self.cover: Path | None = None  # that it vanished into
        self.detected: Detected | None = None  # its latest box
        self.labels: Counter[str] = Counter()
        self.named = False  # it has been settled who it is
        self.id = 0  # given when it is first shown

    @property
    def is_found(self) -> bool:
        """Whether a detector had a box for it when it last looked."""
        return self.detected is not None and not self.belief.missed

    def observe(self, outline: Outline, now: Moment) -> None:
        self.outline, self.last, self.seen[now.number] = outline, now, outline
        self.at_border = now.at_border(outline.box)
        if outline.detected:
            self.detected = outline.detected
            if outline.detected.label:
                self.labels[outline.detected.label] += 1
        clear = not (self.at_border or outline.hidden)
        self.motion.observe(outline, now, clear, self.detected is not None, next(iter(self.seen)))
        self.looks.add(outline, now, self.parameters.maturity / 10)

    def host_at(self, number: int) -> "Path | None":
        """The path that it is a piece of in a frame, judged by most of the frames for a while from then on."""
        hosted, rows = self.ties.numbers, self.motion.numbers
        if not hosted or self.is_found:
            return None
        if self.ties.host and self.last.time - self.first.time < self.parameters.maturity / 2:
            return self.ties.host  # so young a thing was only ever the first sight of a piece
        end = number + self.parameters.maturity / (self.last.step or 1)
        first, seen = bisect_left(hosted, number), bisect_left(rows, end) - bisect_left(rows, number)
        return self.ties.hosts[first] if bisect_left(hosted, end) - first > seen / 2 else None

    def forget(self, number: int) -> None:
        """Let go of a frame that has been handed on."""
        if len(self.seen) > 1:
            self.seen.pop(number, None)
        if self.ties.numbers and self.ties.numbers[0] <= number:
            del self.ties.numbers[0], self.ties.hosts[0]

    def go_on_as(self, later: "Path") -> None:
        """Take over a later path, which turns out to be this same thing."""
        start, was, ties = later.first.number, self.belief, later.ties
        both = {n: later.seen[n].joined(old) for n, old in self.seen.items() if n in later.seen and n <= was.until}
        self.seen = {number: outline for number, outline in self.seen.items() if number < start} | later.seen | both
        self.outline, self.last, self.at_border = later.outline, later.last, later.at_border
        self.motion.extend(later.motion)
        self.looks.extend(later.looks)
        self.labels.update(later.labels)
        self.belief = now = later.belief
        now.odds, now.real = (
            max(now.odds, self.parameters.proof if was.real or self.detected else was.odds),
            now.real or was.real,
        )
        now.missed |= self.detected is not None and later.detected is None
        now.furthest = max(now.furthest, was.furthest)
        earlier = bisect_left(self.ties.numbers, start)
        ties.numbers[:0], ties.hosts[:0] = self.ties.numbers[:earlier], self.ties.hosts[:earlier]
        ties.alone = max(ties.alone, self.ties.alone)
        self.ties, self.cover, self.detected = ties, None, later.detected or self.detected

    def rename(self, old: "Path", new: "Path") -> None:
        """Refer to `new` wherever it referred to `old`."""
        ties = self.ties
        ties.host, self.cover, self.parent = (
            new if one is old else one for one in (ties.host, self.cover, self.parent)
        )
        if old in ties.hosts:
            ties.hosts = [new if one is old else one for one in ties.hosts]
        if ties.host is self:
            ties.host = None
