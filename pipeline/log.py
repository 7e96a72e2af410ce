"""The contour log's lines, and its reader."""

import math
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from isoline.pipeline.doubts import Corrected, Doubt, Doubts, Headcount
from isoline.pipeline.errors import InputError
from isoline.pipeline.events import Counts, Event
from isoline.pipeline.frame import Frame
from isoline.pipeline.objects import Hidden, TrackedObject
from isoline.pipeline.stream import DEFAULT_RATE, Gap, Stream
from isoline.pipeline.units import Units, units_from

FORMAT = 1
MAX_LINE = 256 << 20  # bytes; a frame with a thousand objects takes about one megabyte
_CONTOURS = re.compile(r'"contours":(\[\{"outer":[^}]*+\}(?:,\{"outer":[^}]*+\})*+\])')


class Replayed(NamedTuple):
    """On a frame that comes from a log: what the log was made from, and the number of objects that it was held to."""

    source: str
    objects: int | None = None


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _line(record: dict[str, Any]) -> bytes:
    return as_json(record) + b"\n"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else printable(str(value))


def printable(name: str) -> str:
    """A file name as valid Unicode, whatever bytes it was made of."""
    return name.encode(errors="replace").decode()


def header_line(first: Frame) -> bytes:
    stream, marks = first.stream, (first.get(Counts) or Counts()).marks
    width, height = stream.size
    causal = {"causal": True} if stream.live and "causal" in stream.settings else {}
    units, corrected = first.get(Units), first.get(Corrected) or Corrected()
    extras = {
        "marks": [{"name": mark.name, "kind": mark.kind, "points": mark.points} for mark in marks],
        "units": units and units.to_record(),
        "began": stream.began and stream.began.isoformat(),
        "corrections": corrected.steps,
        "miscounted": first[Headcount]._asdict() if Headcount in first else None,
    }
    return _line(
        {
            "type": "header",
            "format": FORMAT,
            "source": printable(stream.source),
            "width": width,
            "height": height,
            "rate": float(stream.rate),
            "start": stream.start,
            "settings": stream.settings | causal,
        }
        | {key: value for key, value in extras.items() if value}
    )


def frame_line(frame: Frame) -> bytes:
    objects = [found.to_log() for found in frame.objects]
    record = {"type": "frame", "frame": frame.index, "time": frame.time, "objects": objects}
    if (hidden := frame.get(Hidden)) and hidden.objects:
        record["hidden"] = [found.to_record() for found in hidden.objects]
    if (counts := frame.get(Counts)) and counts.events:
        record["events"] = [event.to_record() for event in counts.events]
    if (doubts := frame.get(Doubts)) and doubts.moments:
        record["doubts"] = [doubt._asdict() for doubt in doubts.moments]
    return _line(record)


def gap_line(gap: Gap) -> bytes:
    return _line({"type": "gap", "start": gap.start, "end": gap.end})


def end_line(stream: Stream, frames: int, complete: bool) -> bytes:
    counts = {"frames": frames, "dropped": stream.dropped, "damaged": stream.damaged}
    return _line({"type": "end", **counts, "complete": complete})


class LoggedFrame(NamedTuple):
    frame: int
    time: float
    objects: tuple[TrackedObject, ...]
    events: tuple[Event, ...]
    hidden: tuple[TrackedObject, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    @classmethod
    def from_record(cls, record: dict[str, Any], contours: list[str]) -> "LoggedFrame":
        some, read = record["objects"], TrackedObject.from_record
        return cls(
            int(record["frame"]),
            float(record["time"]),
            tuple(map(read, some, contours) if contours else map(read, some)),
            tuple(map(Event.from_record, record["events"])) if "events" in record else (),
            tuple(map(read, record["hidden"])) if "hidden" in record else (),
            tuple(map(Doubt.from_record, record["doubts"])) if "doubts" in record else (),
        )

    def moved(self, frames: int, seconds: float, ids: int) -> "LoggedFrame":
        def later(time: float) -> float:
            return round(time + seconds, 6)

        return LoggedFrame(
            self.frame + frames,
            later(self.time),
            tuple(found.replace(id=found.id + ids) for found in self.objects),
            tuple(e._replace(id=e.id + ids, time=None if e.time is None else later(e.time)) for e in self.events),
            tuple(found.replace(id=found.id + ids) for found in self.hidden),
            tuple(
                Doubt(later(d.start), later(d.end), tuple(key + ids for key in d.ids), d.chance) for d in self.doubts
            ),
        )


def _parsed(line: str) -> tuple[dict[str, Any], list[str]]:
    """A line's record; and the JSON of each object's contours, if that could be set aside unread."""
    parts = _CONTOURS.split(line)
    if contours := parts[1::2]:
        record = orjson.loads('"contours":0'.join(parts[::2]))
        # Otherwise some object has none, or a user's data has the same key.
        if [found.get("contours") for found in record.get("objects", ())] == [0] * len(contours):
            return record, contours
    return dict(orjson.loads(line)), []


class _Parts:
    """Puts the logs of one file end to end."""

    def __init__(self, step: float) -> None:
        self.frames, self.seconds, self.ids = 0, 0.0, 0  # added to those of this part
        self._step, self._top_id = step, 0
        self._last: LoggedFrame | None = None
        self._source: Any = None
        self._follows: bool | None = None  # until a part's first frame: whether it may be the next segment
        self._before: dict[str, Any] | None = None  # the end of the parts before

    def begin(self, header: dict[str, Any], end: dict[str, Any] | None) -> None:
        if self._last:
            self._before = end or {"complete": False}
            self._follows = header.get("source") == self._source
        self._source = header.get("source")

    def placed(self, logged: LoggedFrame) -> LoggedFrame:
        if not math.isfinite(logged.time):
            raise ValueError("the time")
        if self._last and self._follows is not None:
            if not (self._follows and logged.time + self.seconds > self._last.time):
                self.frames, self.ids = self._last.frame + 1 - logged.frame, self._top_id
                self.seconds = self._last.time + self._step - logged.time
            self._follows = None
        if self.frames or self.seconds or self.ids:
            logged = logged.moved(self.frames, self.seconds, self.ids)
        self._last, self._top_id = logged, max([self._top_id] + [found.id for found in logged.objects])
        return logged

    def ended(self, end: dict[str, Any]) -> dict[str, Any]:
        if self._before is None:
            return end
        frames = self._before.get("frames", 0) + end["frames"]
        return end | {"frames": frames, "complete": bool(self._before.get("complete") and end.get("complete"))}


class LogReader:
    """A contour log: `header` at once, frames by iteration, and then `gaps`, `end` and `complete`.

    A log whose writer was killed reads up to its last whole line, and is not complete. Logs that were joined into one
    file read as one: segments as they are, and each other run after the one before, with ids of its own.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.gaps: list[Gap] = []
        self.end: dict[str, Any] | None = None
        self.header = self._checked(next(self._records(), (0, {}, []))[1])

    def _checked(self, header: dict[str, Any]) -> dict[str, Any]:
        numbers = [header.get(key) for key in ("format", "width", "height")]
        if header.get("type") != "header" or not all(isinstance(n, int) and n > 0 for n in numbers):
            raise InputError(f"{self.path}: not a contour log, since it does not start with a header line")
        if header["format"] > FORMAT:
            raise InputError(f"{self.path}: format {header['format']} needs a newer isoline")
        plain = all(isinstance(n := header.get(key) or 0, int | float) and 0 <= n < 1e12 for key in ("rate", "start"))
        if not plain or not isinstance(header.get("settings", {}), dict):
            raise InputError(f"{self.path}: its header garbles the rate, the start or the settings")
        return header

    @property
    def units(self) -> Units | None:
        """Those of its objects' `real`."""
        try:
            record = self.header.get("units")
            return units_from(record.get("scale"), record.get("ground"), record.get("speed_unit")) if record else None
        except (AttributeError, InputError, TypeError):
            raise InputError(f"{self.path}: its header garbles the units") from None

    @property
    def began(self) -> datetime | None:
        """The time of day at its time 0, if that is known."""
        try:
            return datetime.fromisoformat(self.header["began"]) if self.header.get("began") else None
        except (TypeError, ValueError):
            raise InputError(f"{self.path}: its header garbles the time of day") from None

    @property
    def complete(self) -> bool:
        return bool(self.end and self.end.get("complete"))

    def __iter__(self) -> Iterator[LoggedFrame]:
        self.gaps, self.end = [], None
        parts = _Parts(1 / float(self.header.get("rate") or DEFAULT_RATE))
        for number, record, contours in self._records():
            try:
                if record["type"] == "frame":
                    yield parts.placed(LoggedFrame.from_record(record, contours))
                elif record["type"] == "gap":
                    self.gaps.append(Gap(record["start"] + parts.seconds, record["end"] + parts.seconds))
                elif record["type"] == "end":
                    self.end = parts.ended(record)
                elif record["type"] == "header":
                    if any(self._checked(record)[side] != self.header[side] for side in ("width", "height")):
                        raise InputError(f"{self.path}: line {number} starts a second log, of another picture size")
                    parts.begin(record, self.end)
                    self.end = None
            except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
                raise InputError(f"{self.path}: line {number} lacks or garbles {error}") from None

    def _records(self) -> Iterator[tuple[int, dict[str, Any], list[str]]]:
        number = 0
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE):
                    number += 1
                    if len(line) == MAX_LINE:
                        raise InputError(f"{self.path}: line {number} is longer than 256 MB")
                    if not line.isspace():
                        yield number, *_parsed(line)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not a contour log, or not saved as UTF-8") from None
        except (AttributeError, TypeError, ValueError):
            if line.endswith("\n"):
                raise InputError(f"{self.path}: line {number} is not a JSON object") from None


def read_log(path: str | os.PathLike[str]) -> LogReader:
    """Open a contour log."""
    return LogReader(path)
