"""What is known about a run's ids: where they may be wrong, and how the user has put them right."""

from typing import Any, NamedTuple


class Doubt(NamedTuple):
    """Between `start` and `end` these ids may have swapped. `chance` is how likely the tracker thinks that."""

    start: float
    end: float
    ids: tuple[int, ...]
    chance: float

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Doubt":
        return cls(
            float(record["start"]), float(record["end"]), tuple(map(int, record["ids"])), float(record["chance"])
        )


class Doubts(NamedTuple):
    """On a frame: the doubtful moments that end there."""

    moments: tuple[Doubt, ...] = ()


class Headcount(NamedTuple):
    """On a frame, only where the video plainly contradicts the number of objects that was given."""

    given: int
    seen: int


class Corrected(NamedTuple):
    """On a frame: the corrections that its ids have been through, in order."""

    steps: tuple[str, ...] = ()
