"""The contour log's lines, and its reader."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from isoline.pipeline.errors import InputError
from isoline.pipeline.events import Counts, Event
from isoline.pipeline.frame import Frame
from isoline.pipeline.objects import TrackedObject
from isoline.pipeline.stream import Gap, Stream

FORMAT = 1
MAX_LINE = 256 << 20  # bytes; a frame with a thousand objects takes about one megabyte


def _line(record: dict[str, Any]) -> bytes:
    return orjson.dumps(record, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else printable(str(value))


def printable(name: str) -> str:
    """A file name as valid Unicode, whatever bytes it was made of."""
    return name.encode(errors="replace").decode()


def header_line(stream: Stream) -> bytes:
    width, height = stream.size
    return _line(
        {
            "type": "header",
            "format": FORMAT,
            "source": printable(stream.source),
            "width": width,
            "height": height,
            "rate": float(stream.rate),
            "start": stream.start,
            "settings": stream.settings,
        }
    )


def frame_line(frame: Frame) -> bytes:
    objects = [found.to_record() for found in frame.objects]
    record = {"type": "frame", "frame": frame.index, "time": frame.time, "objects": objects}
    if (counts := frame.get(Counts)) and counts.events:
        record["events"] = [event.to_record() for event in counts.events]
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


class LogReader:
    """A contour log: `header` at once, frames by iteration, and then `gaps`, `end` and `complete`.

    A log whose writer was killed reads up to its last whole line, and is not complete.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.gaps: list[Gap] = []
        self.end: dict[str, Any] | None = None
        self.header: dict[str, Any] = next(self._records(), (0, {}))[1]
        numbers = [self.header.get(key) for key in ("format", "width", "height")]
        if self.header.get("type") != "header" or not all(isinstance(n, int) and n > 0 for n in numbers):
            raise InputError(f"{self.path}: not a contour log, since it does not start with a header line")
        if self.header["format"] > FORMAT:
            raise InputError(f"{self.path}: format {self.header['format']} needs a newer isoline")

    @property
    def complete(self) -> bool:
        return bool(self.end and self.end.get("complete"))

    def __iter__(self) -> Iterator[LoggedFrame]:
        self.gaps, self.end = [], None
        for number, record in self._records():
            try:
                if record["type"] == "frame":
                    objects = tuple(map(TrackedObject.from_record, record["objects"]))
                    events = tuple(Event(*map(event.get, Event._fields)) for event in record.get("events", ()))
                    yield LoggedFrame(int(record["frame"]), float(record["time"]), objects, events)
                elif record["type"] == "gap":
                    self.gaps.append(Gap(record["start"], record["end"]))
                elif record["type"] == "end":
                    self.end = record
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"{self.path}: line {number} lacks or garbles {error}") from None

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        number = 0
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE):
                    number += 1
                    if len(line) == MAX_LINE:
                        raise InputError(f"{self.path}: line {number} is longer than 256 MB")
                    if line.strip():
                        yield number, dict(orjson.loads(line))
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not a contour log, or not saved as UTF-8") from None
        except (TypeError, ValueError):
            if line.endswith("\n"):
                raise InputError(f"{self.path}: line {number} is not a JSON object") from None


def read_log(path: str | os.PathLike[str]) -> LogReader:
    """Open a contour log."""
    return LogReader(path)
