"""A run as tables: its objects, its events, its intervals and its doubtful moments."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isoline.pipeline.doubts import Doubt, Doubts
from isoline.pipeline.errors import require
from isoline.pipeline.events import Counts, Event, Mark, directions
from isoline.pipeline.frame import Frame
from isoline.pipeline.log import Replayed, printable
from isoline.pipeline.stream import Stream
from isoline.pipeline.travel import Sightings, measure
from isoline.pipeline.units import Units

Row = dict[str, Any]

INTERVAL = 60.0  # seconds
MOST_INTERVALS = 1_000_000  # about as many rows as a spreadsheet holds
# A path is measured and let go in parts, so that memory does not grow with it.
LONGEST_PART = 1 << 14  # sightings
SWEEP = 1 << 10  # frames after which one that has gone is measured
_WIDTH = len(Sightings._fields)
_NO_COUNTS = Counts()


class Table(NamedTuple):
    """Each row has every column. None is an empty cell."""

    columns: list[str]
    rows: list[Row]


@dataclass(slots=True)
class _Happening:
    event: Event
    time: float
    velocity: complex = complex(math.nan)


class _Totals(NamedTuple):
    distance: float = 0.0
    top_speed: float = 0.0
    resting: float = 0.0
    measured: float = 0.0  # seconds
    area: float = 0.0  # these two are summed over the sightings
    length: float = 0.0
    sightings: int = 0


@dataclass(slots=True)
class _Story:
    first: float
    last: float = 0.0
    label: str | None = None
    estimated: float = 0.0  # seconds
    totals: _Totals = field(default_factory=_Totals)
    recent: "array[float]" = field(default_factory=lambda: array("d"))  # sightings that are not in the totals yet
    waiting: list[_Happening] = field(default_factory=list)  # for their speeds


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None or math.isnan(value) else round(value, digits) + 0.0


def _figures(speed: float) -> float | None:
    """Speeds range from a time-lapse's to a high-speed camera's, so they keep figures rather than decimals."""
    return None if math.isnan(speed) else float(f"{round(speed, 12):.5g}")


class Tabulator:
    """Takes frames in order. Its tables can be read at any time, and are of the frames so far."""

    def __init__(self, interval: float | None = None) -> None:
        self.interval = INTERVAL if interval is None else interval
        require(self.interval >= 1e-3, f"interval must be at least a millisecond, not {interval}")
        self.units: Units | None = None
        self._stream, self._source = Stream(), ""
        self._marks: tuple[Mark, ...] = ()
        self._stories: dict[int, _Story] = {}
        self._active: dict[int, _Story] = {}
        self._happenings: list[_Happening] = []
        self._doubts: list[Doubt] = []
        self._frames, self._first, self._last, self._step = 0, 0.0, 0.0, 0.0

    def add(self, frame: Frame) -> None:
        time = frame.time
        if not self._frames:
            self._stream, self.units, self._first, self._last = frame.stream, frame.get(Units), time, time
            self._source = printable((frame.get(Replayed) or frame.stream).source)
        self._frames, self._step, self._last = self._frames + 1, time - self._last, time
        standing = self.units and not self.units.overhead
        for found in frame.objects:
            if (story := self._active.get(found.id)) is None:
                story = self._active[found.id] = self._stories.setdefault(found.id, _Story(time))
            state, story.last, story.label = found.state, time, found.label or story.label
            if state == "estimated":
                story.estimated += self._step
            place = found.foot if standing else found.centroid
            hidden, length = state == "partly hidden", found.length or math.nan
            story.recent.fromlist([time, *place, *found.box, found.area, length, hidden])
        events, self._marks = frame.data.get(Counts, _NO_COUNTS)
        for event in events:
            self._happenings.append(happening := _Happening(event, time if event.time is None else event.time))
            if story := self._stories.get(event.id):
                story.waiting.append(happening)
        if Doubts in frame:
            self._doubts += frame[Doubts].moments
        if not self._frames % SWEEP:
            self._sweep()

    def _sweep(self) -> None:
        for key, story in list(self._active.items()):
            gone = self._last - story.last > SWEEP / 4 * self._step
            if gone or len(story.recent) > LONGEST_PART * _WIDTH:
                story.totals, story.recent, story.waiting = self._measured(story), story.recent[-_WIDTH:], []
            if gone:
                del self._active[key]

    def _measured(self, story: _Story) -> _Totals:
        """Its totals with its recent sightings, which also give its events their speeds."""
        was, count = story.totals, len(story.recent) // _WIDTH
        if count == 1 and was.sightings:
            return was
        seen = Sightings(*np.array(story.recent).reshape(-1, _WIDTH).T.copy())
        travel = measure(seen, self._stream.size, self.units)
        if math.isnan(travel.distance):
            return was
        for happening in story.waiting if count > 1 else ():
            happening.velocity = complex(np.interp(happening.time, seen.time, travel.velocities))
        return _Totals(
            was.distance + travel.distance,
            max(was.top_speed, travel.top_speed),
            was.resting + travel.resting,
            was.measured + float(seen.time[-1] - seen.time[0]),
            was.area + count * travel.area,
            was.length + count * travel.length,
            was.sightings + count,
        )

    @property
    def _digits(self) -> int:
        return self.units.digits if self.units else 2

    def _times(self, **times: float) -> Row:
        """Seconds, and the times of day if those are known."""
        row: Row = {name: round(time, 6) for name, time in times.items()}
        for name, time in times.items():
            if at := self._stream.time_of_day(round(time, 3)):
                row["at" if name == "time" else f"{name}_at"] = at.isoformat(timespec="milliseconds")
        return row

    def _speeds(self, **speeds: float) -> Row:
        """In the unit a second, and in the unit for speeds if one was chosen."""
        units = self.units
        row: Row = {name: _figures(speed) for name, speed in speeds.items()}
        row["unit"] = units.unit if units else "px"
        if units and units.speed_unit:
            row |= {f"{name}_{units.speed_unit}": _figures(units.in_speed_unit(s)) for name, s in speeds.items()}
        return row

    def _table(self, example: Row, rows: Iterable[Row]) -> Table:
        source = {"source": self._source}
        return Table([*source, *example], [source | row for row in rows])

    def _visits(self) -> dict[str, list[tuple[int, float, float]]]:
        """For each zone: who was inside, from when to when."""
        visits: dict[str, list[tuple[int, float, float]]] = {m.name: [] for m in self._marks if m.kind == "zone"}
        inside: dict[tuple[str, int], float] = {}
        for happening in (one for one in self._happenings if one.event.name in visits):
            event = happening.event
            if event.kind == "enter":
                inside[event.name, event.id] = happening.time
            elif (start := inside.pop((event.name, event.id), None)) is not None:
                visits[event.name].append((event.id, start, start + (event.seconds or 0)))
        for (name, key), start in inside.items():
            visits[name].append((key, start, max(start, self._stories[key].last if key in self._stories else start)))
        return visits

    def objects(self) -> Table:
        """A row for each object."""
        stays: dict[str, dict[int, float]] = {}
        for name, visits in self._visits().items():
            stays[name] = defaultdict(float)
            for key, start, end in visits:
                stays[name][key] += end - start

        def row(key: int, story: _Story, totals: _Totals) -> Row:
            share = 1 / totals.sightings if totals.sightings else math.nan
            timed = 1 if totals.measured else math.nan
            mean = timed * totals.distance / (totals.measured or 1)
            return {
                "id": key,
                "label": story.label,
                **self._times(first=story.first, last=story.last),
                "seconds": round(story.last - story.first, 6),
                "distance": _rounded(totals.distance if totals.sightings else None, self._digits),
                **self._speeds(mean_speed=mean, top_speed=timed * max(totals.top_speed, mean)),
                "moving": _rounded(timed * (totals.measured - totals.resting), 3),
                "resting": _rounded(timed * totals.resting, 3),
                "estimated": round(story.estimated, 3),
                "length": _rounded(share * totals.length, self._digits),
                "area": _rounded(share * totals.area, max(2, 2 * self._digits - 3)),
                **{f"{name}:seconds": round(own.get(key, 0.0), 3) for name, own in stays.items()},
            }

        rows = (row(key, story, self._measured(story)) for key, story in sorted(self._stories.items()))
        return self._table(row(0, _Story(0), _Totals()), rows)

    def events(self) -> Table:
        """A row for each entry, exit and crossing, at the moment at which the centroid passed the boundary."""
        for story in self._stories.values():
            if story.waiting:
                self._measured(story)

        def row(happening: _Happening) -> Row:
            event, velocity = happening.event, happening.velocity
            heading = math.degrees(math.atan2(velocity.imag, velocity.real)) if velocity else math.nan
            return {
                **self._times(time=happening.time),
                **{key: getattr(event, key) for key in ("kind", "name", "direction", "id")},
                "label": self._label(event),
                "seconds": event.seconds,
                **self._speeds(speed=abs(velocity)),
                "heading": _rounded(round(heading, 1) % 360, 1),
            }

        rows = map(row, sorted(self._happenings, key=lambda happening: happening.time))
        return self._table(row(_Happening(Event("cross", "", 0), 0)), rows)

    def _label(self, event: Event) -> str | None:
        """What the object turned out to be, so that all tables agree."""
        return self._stories[event.id].label if event.id in self._stories else event.label

    def intervals(self, seconds: float | None = None) -> Table:
        """A row for each interval from the first frame on, with the counts at each line and zone."""
        seconds, end = seconds or self.interval, self._last + self._step
        count = int((self._last - self._first) / seconds + 1e-9) + 1 if self._frames else 0
        require(count <= MOST_INTERVALS, f"an interval of {seconds:g} s gives over a million rows: take a longer one")
        edges = np.minimum(self._first + seconds * np.arange(count + 1), end)
        tallies: dict[tuple[str, str, str | None], Counter[int]] = defaultdict(Counter)
        for happening in self._happenings:
            event, number = happening.event, int((happening.time - self._first) / seconds + 1e-9)
            for label in {None, self._label(event)}:
                tallies[event.name, event.counted_as, label][min(max(number, 0), count - 1)] += 1
        labels, visits = sorted({label for _, _, label in tallies if label}), self._visits()
        columns: dict[str, list[Any]] = {}
        for mark in self._marks:
            for key in sorted(directions(mark.points)) if mark.kind == "line" else ("entries", "exits"):
                for label in (None, *labels):
                    tally = tallies[mark.name, key, label]
                    columns[f"{mark.name}:{key}" + (f":{label}" if label else "")] = [tally[n] for n in range(count)]
            if mark.kind == "zone":
                columns |= {f"{mark.name}:{key}": own for key, own in _occupancy(visits[mark.name], edges).items()}
        spans = zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        rows = (
            self._times(start=start, end=end) | {name: own[number] for name, own in columns.items()}
            for number, (start, end) in enumerate(spans)
        )
        return self._table(self._times(start=0, end=0) | columns, rows)

    def doubts(self) -> Table:
        """A row for each moment at which ids may have swapped."""

        def row(doubt: Doubt) -> Row:
            ids = " ".join(map(str, doubt.ids))
            return self._times(start=doubt.start, end=doubt.end) | {"ids": ids, "chance": doubt.chance}

        return self._table(row(Doubt(0, 0, (), 0)), map(row, sorted(self._doubts)))


def _occupancy(visits: list[tuple[int, float, float]], edges: Any) -> dict[str, list[Any]]:
    """For each interval: the seconds spent inside, the mean number inside, and the most at once."""
    starts, ends = (np.sort([visit[side] for visit in visits]) for side in (1, 2))

    def since(times: Any) -> Any:
        passed = np.searchsorted(times, edges)
        return passed * edges - np.r_[0, np.cumsum(times)][passed]

    def inside(times: Any) -> Any:
        return np.searchsorted(starts, times, "right") - np.searchsorted(ends, times, "right")

    seconds, most = np.diff(since(starts) - since(ends)).clip(0), inside(edges[:-1])
    np.maximum.at(most, (np.searchsorted(edges, starts, "right") - 1).clip(0, len(most) - 1), inside(starts))
    mean = seconds / np.maximum(np.diff(edges), 1e-9)
    return {"seconds": seconds.round(3).tolist(), "occupancy": mean.round(4).tolist(), "most": most.tolist()}
