"""Bounding the disk that clips and segments take."""

import heapq
import logging
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from isoline.pipeline import Frame, InputError, Sink, Stream
from isoline.pipeline.errors import require
from isoline.sinks.ledger import LEDGERS, Ledger

SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
SECONDS |= {"d": 86400, "day": 86400, "w": 604800, "week": 604800}
BYTES = {f"{prefix}b": 1000**power for power, prefix in enumerate(["", "k", "m", "g", "t"])} | {"g": 1e9, "t": 1e12}
BYTES |= {f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)}
TIDY_SECONDS = 1.0
RECOUNT_SECONDS = 60.0  # between looks at which files the user has removed
CLIPS = ".clips"  # how a ledger of clips is named


def _limits(text: str) -> tuple[float, float]:
    """Seconds and bytes. Files are at stake, so whatever could be read in two ways is refused."""
    part, found = r"([0-9]+(?:\.[0-9]+)?)\s*([A-Za-z]+)", dict[str, float]()
    wrong = InputError(f"keep is an age such as 7d, 12h or 30min, a size such as 50GB, or one of each; not {text!r}")
    if not re.fullmatch(rf"\s*{part}([\s,]+{part})?\s*", text):
        raise wrong
    for number, typed in re.findall(part, text):
        unit = typed.lower().removesuffix("s") if len(typed) > 2 else typed.lower()
        kind, units = ("age", SECONDS) if unit in SECONDS else ("size", BYTES)
        if unit not in units or typed == "M" or kind in found:  # minutes, months or megabytes
            raise wrong
        found[kind] = float(number) * units[unit]
    require(min(found.values()) > 0, f"keep must be above 0, not {text!r}")
    return found.get("age", math.inf), found.get("size", math.inf)


def _finished(ledger: Ledger, place: int) -> Iterator[tuple[float, int, Path, int]]:
    """Oldest first. The order of writing counts for more than the dates, which a wrong clock may have given."""
    written = -math.inf
    for path, entry in list(ledger.entries.items()):
        written = max(written, entry.written)
        if entry.size is not None:
            yield written, place, path, entry.size


def _used(ledger: Ledger) -> int:
    total = 0
    for path, entry in list(ledger.entries.items()):
        with suppress(OSError):
            total += path.stat().st_size if entry.size is None else entry.size
    return total


class Keep(Sink):
    """Deletes the oldest of the run's `Clips` and `Segments`, and of earlier runs' in the same places, past a limit.

    The limit is an age such as "7d", a size such as "50GB" for all of them together, or both. A file is deleted only
    if isoline wrote it and nobody has changed it.
    """

    def __init__(self, limit: str) -> None:
        self.age, self.size = _limits(limit)

    def tidy(self, ledgers: Iterable[Ledger], now: float) -> None:
        """Bring the files of these ledgers within the limit, at a Unix time."""
        ledgers = list(ledgers)
        excess, last = sum(map(_used, ledgers)) - self.size, None
        for written, place, path, size in heapq.merge(*map(_finished, ledgers, range(len(ledgers)))):
            # A still goes with its clip, and a segment's log with its video.
            if excess <= 0 and now - written <= self.age and path.with_suffix("") != last:
                return
            excess, last = excess - size, path.with_suffix("")
            try:
                ledgers[place].delete(path)
            except OSError as error:
                logging.getLogger("isoline").warning("%s: it cannot be deleted (%s)", path, error.strerror)

    def prepare(self, stream: Stream) -> None:
        stream.resources.callback(self._finish)  # after the other sinks have closed their last files
        self._own: list[Ledger] = []

    def open(self, frame: Frame) -> None:
        self._stream, self._time, self._due, self._counted = frame.stream, frame.time, frame.time, -math.inf
        self._others: list[Ledger] = []

    def _adopt(self) -> None:
        self._own = list(LEDGERS.get(self._stream, ()))
        folders = {ledger.path.parent for ledger in self._own if ledger.path.suffix == CLIPS}
        paths = {path for folder in folders for path in folder.glob(f".*{CLIPS}")}
        self._others = [Ledger(path) for path in sorted(paths - {ledger.path for ledger in self._own})]
        inputs = {path.resolve() for path in self._stream.inputs}
        for ledger in (*self._own, *self._others):
            ledger.forget(*(ledger.path.with_name(p.name) for p in inputs if p.parent == ledger.path.parent.resolve()))

    def _tidy(self) -> None:
        if len(LEDGERS.get(self._stream, ())) != len(self._own):
            self._adopt()
        ledgers = [*self._others, *self._own]
        if self._time >= self._counted + RECOUNT_SECONDS and sum(map(_used, ledgers)) > self.size:
            self._counted = self._time
            for ledger in ledgers:
                ledger.prune()
        if self._own:
            self.tidy(ledgers, max(ledger.now(self._time) for ledger in self._own))

    def write(self, frame: Frame) -> None:
        self._time = frame.time
        # Not on the first frame, while the start can still be refused.
        if frame.time > self._due:
            self._due = frame.time + TIDY_SECONDS
            self._tidy()

    def _finish(self) -> None:
        if self._own:
            self._tidy()
        vars(self).update(_own=[], _others=[], _stream=None)
