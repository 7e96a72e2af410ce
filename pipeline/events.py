"""Zones, counting lines and what happens at them."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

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


class Mark(NamedTuple):
    """A zone or a line, with its counts so far."""

    name: str
    kind: Literal["zone", "line"]
    points: Points
    counts: Mapping[str, float]
    inside: frozenset[int] = frozenset()


class Counts(NamedTuple):
    """On a frame: its events, and every zone and line."""

    events: tuple[Event, ...] = ()
    marks: tuple[Mark, ...] = ()
