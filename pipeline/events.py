"""Zones, counting lines and what happens at them."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from isoline.pipeline.errors import require
from isoline.pipeline.objects import Points


class Event(NamedTuple):
    """An object entered or left a zone, or crossed a line."""

    kind: Literal["enter", "exit", "cross"]
    name: str  # of the zone or line
    id: int
    direction: str | None = None  # of a crossing: left, right, up or down
    seconds: float | None = None  # spent inside, on an exit

    def to_record(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Event":
        direction, seconds = record.get("direction"), record.get("seconds")
        if record["kind"] not in ("enter", "exit", "cross"):
            raise ValueError("an event's kind")
        seconds = None if seconds is None else float(seconds)
        return cls(record["kind"], str(record["name"]), int(record["id"]), direction and str(direction), seconds)


class Mark(NamedTuple):
    """A zone or a line, with its counts so far."""

    name: str
    kind: Literal["zone", "line"]
    points: Points
    counts: Mapping[str, float]
    inside: frozenset[int] = frozenset()
    counted: bool = True  # in this run, rather than read from a log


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
        others = [other for other in self.marks if other.name != mark.name or other.counted]
        require(all(other.name != mark.name for other in others), f"two zones or lines are named {mark.name!r}")
        return Counts((*(e for e in self.events if e.name != mark.name), *events), (*others, mark))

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
