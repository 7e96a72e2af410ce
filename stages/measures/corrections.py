"""A user's corrections to ids: swaps, joins and drops over spans of time."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from isoline.pipeline import Chain, Counts, Frame, Frames, Hidden, InputError, TrackedObject, stage
from isoline.pipeline.doubts import Corrected, Doubts
from isoline.pipeline.errors import require
from isoline.stages.measures.counting import recount
from isoline.stages.measures.real import remeasure
from isoline.stages.sources.reading import seconds

_FORM = re.compile(
    r"(swap|join|drop)\s+((?:[0-9]{1,9}\b(?:\s|,|and\b)*)+)(?:(?:from|at)\s+(\S+))?\s*(?:(?:to|until)\s+(\S+))?"
)
INSTANT = 5e-4  # seconds, since times are read off to the millisecond


class Correction(NamedTuple):
    """It holds from `start` up to, but not including, `end`."""

    verb: str
    ids: tuple[int, ...]
    start: float = 0.0
    end: float = math.inf

    @classmethod
    def parse(cls, text: str) -> "Correction":
        if not (parts := _FORM.fullmatch(text.strip().lower())):
            raise InputError(f'a correction is like "swap 1 2 from 0:12 to 0:30", "join 3 7" or "drop 5", not {text!r}')
        verb, ids, name = parts[1], tuple(map(int, re.findall("[0-9]+", parts[2]))), f"correction {text!r}"
        start, end = seconds(parts[3] or 0, f"{name}: a time"), seconds(parts[4] or math.inf, f"{name}: a time")
        require(len(set(ids)) == len(ids), f"{name} names an id twice")
        require(verb != "swap" or len(ids) == 2, f"{name} needs two ids")
        require(verb != "join" or len(ids) > 1, f'{name} needs two or more ids side by side, as in "join 3 7"')
        require(start < end, f"{name} must end after it starts")
        return cls(verb, ids, start, end)

    def __str__(self) -> str:
        span = f" from {self.start:.10g}" * bool(self.start) + f" to {self.end:.10g}" * (self.end < math.inf)
        return f"{self.verb} {' '.join(map(str, self.ids))}{span}"

    def applied(self, key: int | None) -> int | None:
        if key is None or key not in self.ids:
            return key
        return {"swap": sum(self.ids) - key, "join": self.ids[0], "drop": None}[self.verb]


class _Renaming:
    """What each id becomes, from one time at which that changes to the next."""

    def __init__(self, corrections: Sequence[Correction]) -> None:
        self._corrections = corrections
        self._changes = sorted({time - INSTANT for one in corrections for time in one[2:]} | {math.inf}, reverse=True)
        self._active: list[Correction] = []
        self._known: dict[int, int | None] = {}
        self.unmet: set[tuple[Correction, int | None]] = {(one, key) for one in corrections for key in one.ids}

    def move_to(self, time: float) -> None:
        if time >= self._changes[-1]:
            while time >= self._changes[-1]:
                self._changes.pop()
            self._active, self._known = [c for c in self._corrections if c.start <= time + INSTANT < c.end], {}

    def __call__(self, key: int) -> int | None:
        if key not in self._known:
            now: int | None = key
            for correction in self._active:
                self.unmet.discard((correction, now))
                now = correction.applied(now)
            self._known[key] = now
        return self._known[key]

    def objects(self, objects: Iterable[TrackedObject]) -> dict[int, TrackedObject]:
        renamed: dict[int, TrackedObject] = {}
        for found in objects:
            if (key := self(found.id)) is not None:
                found = found if key == found.id else found.replace(id=key)
                renamed[key] = renamed[key].joined(found) if key in renamed else found
        return renamed


def correct(*corrections: str) -> Chain:
    """Swap, join or drop ids, as in "swap 1 2 from 0:12 to 0:30". Each goes by the ids that those before it leave.

    Zones, lines and units that the frames have already, as from a log, are counted and measured again.
    """
    return rename(corrections) | remeasure | recount


def rename(corrections: Iterable[str]) -> Chain:
    """Only the change of ids, for a chain that measures and counts later."""
    return _rename(tuple(map(Correction.parse, corrections)))


@stage(needs=[TrackedObject], provides=[Corrected])
def _rename(frames: Frames, corrections: tuple[Correction, ...]) -> Iterator[Frame]:
    if (first := next(frames, None)) is None:
        return
    done, steps = (first.get(Corrected) or Corrected()).steps, tuple(map(str, corrections))
    # The settings file that made a log may replay it too, and a second swap would undo the first.
    repeated = len(done) if steps[: len(done)] == done else 0
    if repeated:
        logging.getLogger("isoline").warning("Not made twice, since the log has them already: %s", "; ".join(done))
    renaming, record = _Renaming(corrections[repeated:]), Corrected(done + steps[repeated:])
    stale = [first[Counts].outdated()] if Counts in first else []
    for frame in chain([first], frames):
        renaming.move_to(frame.time)
        objects, added = renaming.objects(frame.objects), list[object]([record, *stale])
        if (hidden := frame.get(Hidden)) and hidden.objects:
            added.append(Hidden(tuple(v for key, v in renaming.objects(hidden.objects).items() if key not in objects)))
        if doubts := frame.get(Doubts):
            renamed = (d._replace(ids=tuple(sorted(set(filter(None, map(renaming, d.ids)))))) for d in doubts.moments)
            added.append(Doubts(tuple(doubt for doubt in renamed if len(doubt.ids) > 1)))
        yield frame.replace(objects=[objects[key] for key in sorted(objects)]).add(*added)
    for correction, key in sorted(renaming.unmet) if first.stream.intact else ():
        logging.getLogger("isoline").warning('Correction "%s": there is no object %d in that time.', correction, key)


_rename.__name__ = "correct"
