"""Zones, counting lines and what happens at them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from isoline.pipeline.errors import InputError
from isoline.pipeline.objects import Points

NO_LABELS: Mapping[str, Mapping[str, int]] = {}


class Event(NamedTuple):
    """An object entered or left a zone, or crossed a line."""

    kind: Literal["enter", "exit", "cross"]
    name: str  # of the zone or line
    id: int
    direction: str | None = None  # of a crossing: left, right, up or down
    seconds: float | None = None  # spent inside, on an exit
    label: str | None = None  # the object's
    time: float | None = None  # at which its centroid passed the boundary, which is known only some frames later

    @property
    def counted_as(self) -> str:
        return self.direction or ("entries" if self.kind == "enter" else "exits")

    def to_record(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Event":
        direction, seconds, label = map(record.get, ("direction", "seconds", "label"))
        if record["kind"] not in ("enter", "exit", "cross"):
            raise ValueError("an event's kind")
        seconds = None if seconds is None else float(seconds)
        return cls(
            record["kind"],
            str(record["name"]),
            int(record["id"]),
            direction and str(direction),
            seconds,
            label and str(label),
            None if record.get("time") is None else float(record["time"]),
        )


class Mark(NamedTuple):
    """A zone or a line, with its counts so far."""

    name: str
    kind: Literal["zone", "line"]
    points: Points
    counts: Mapping[str, float]
    inside: frozenset[int] = frozenset()
    counted: bool = True  # in this run, rather than read from a log
    labels: Mapping[str, Mapping[str, int]] = NO_LABELS  # entries, exits or crossings by label

    @classmethod
    def new(cls, name: str, kind: Literal["zone", "line"], points: Points) -> "Mark":
        keys = {"zone": ["entries", "exits", "seconds"], "line": sorted(directions(points))}[kind]
        return cls(name, kind, points, dict.fromkeys(keys, 0))

    def after(self, events: Iterable[Event]) -> "Mark":
        """With those of the events that are its own counted. Its seconds are those of finished visits."""
        mark = self
        for event in [event for event in events if event.name == self.name]:
            key = event.counted_as
            counts, labels = Counter(mark.counts), dict(mark.labels)
            counts.update({key: 1} | ({"seconds": event.seconds} if event.seconds else {}))
            if event.label is not None:
                labels[event.label] = dict(Counter(labels.get(event.label)) + Counter([key]))
            inside = mark.inside | {event.id} if event.kind == "enter" else mark.inside - {event.id}
            mark = mark._replace(counts=dict(counts), labels=labels, inside=inside)
        return mark

    def with_stays(self, seconds: float) -> "Mark":
        """With the seconds of the visits that are still going on."""
        counts = {**self.counts, "seconds": round((self.counts["seconds"] + seconds) * 1000) / 1000}
        return Mark(*self[:3], counts, *self[4:])

    def summary(self, earlier: "Mark | None" = None) -> str:
        """Its counts in words, or what they have gained since it was `earlier`."""

        def gained(now: Mapping[str, float], then: Mapping[str, float]) -> str:
            return ", ".join(f"{key} {round(value - then.get(key, 0), 2)}" for key, value in now.items())

        before = earlier or self._replace(counts={}, labels={})
        by_label = (
            f"{label}: {gained(own, before.labels.get(label, {}))}" for label, own in sorted(self.labels.items())
        )
        return "; ".join([gained(self.counts, before.counts), *by_label])


def directions(ends: Points) -> tuple[str, str]:
    """The names of a line's crossings: to its left-hand side as seen from its start, and to its right."""
    across, down = ends[1] - ends[0]
    if abs(down) >= abs(across):
        return ("right", "left") if down > 0 else ("left", "right")
    return ("up", "down") if across > 0 else ("down", "up")


class Counts(NamedTuple):
    """On a frame: its events, and every zone and line."""

    events: tuple[Event, ...] = ()
    marks: tuple[Mark, ...] = ()

    def with_mark(self, mark: Mark, events: Iterable[Event]) -> "Counts":
        """These and one more mark, which takes the place of what a log said under its name."""
        others = [other for other in self.marks if other.name != mark.name]
        if len(others) < len(self.marks) and any(old.counted for old in self.marks if old.name == mark.name):
            raise InputError(f"two zones or lines are named {mark.name!r}")
        return Counts((*[e for e in self.events if e.name != mark.name], *events), (*others, mark))

    def outdated(self) -> "Counts":
        """After a change of ids: no events, and marks that stand only until they are counted again."""
        return Counts((), tuple(mark._replace(counted=False) for mark in self.marks))

    def joined(self, branches: Iterable["Counts"]) -> "Counts":
        """These, and what each branch has added to them."""
        result = self
        for branch in branches:
            for mark in branch.marks:
                if not any(mark is old for old in self.marks):
                    result = result.with_mark(mark, (event for event in branch.events if event.name == mark.name))
            result = result._replace(
                events=(*result.events, *(e for e in branch.events if e not in (*result.events, *self.events)))
            )
        return result
