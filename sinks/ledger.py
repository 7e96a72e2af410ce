"""A record of the files that isoline wrote, so that it never deletes any other."""

import hashlib
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from isoline.pipeline import Stream
from isoline.sinks.files import held

HEAD = 4096  # bytes of a file that are compared
CLOCK_STEP = 60.0  # seconds. A larger jump of the time of day is someone setting the clock, not time passing
SPARE_LINES = 200  # that are out of date, beyond one for each file, before the ledger is written afresh

LEDGERS: WeakKeyDictionary[Stream, list["Ledger"]] = WeakKeyDictionary()  # those that each run has open


def _digest(path: Path, length: int) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(length)).hexdigest()[:32]


class Entry(NamedTuple):
    length: int
    digest: str  # of the file's first `length` bytes
    size: int | None  # None until it is finished
    written: float = 0.0  # Unix time

    def describes(self, path: Path) -> bool:
        """Whether the file is still as it was written."""
        try:
            sized = not path.is_symlink() and self.size in (None, path.stat().st_size)
            return sized and _digest(path, self.length) == self.digest
        except OSError:
            return False


def _line(path: Path, entry: Entry) -> bytes:
    return orjson.dumps([os.fsencode(path.name).hex(), *entry]) + b"\n"


class Ledger:
    """A line for each file in its folder, oldest first: the name, how it starts, its size and its date.

    Its dates follow when the clock is set during a run, so that no file ages by a jump.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._file: IO[bytes] | None = None
        self._epoch: float | None = None
        self._load()

    def _load(self) -> None:
        self.entries: dict[Path, Entry] = {}
        self._lines, self._is_behind = 0, False
        with suppress(FileNotFoundError, NotADirectoryError):
            text = self.path.read_bytes()
            self._is_behind = not text.endswith(b"\n") and bool(text)
            for line in text.splitlines():
                self._lines += 1
                with suppress(ValueError, TypeError):  # the last line of a killed run
                    name, length, digest, size, *written = orjson.loads(line)
                    path = self.path.with_name(os.fsdecode(bytes.fromhex(name)))
                    self.entries.pop(path, None)
                    self.entries[path] = Entry(int(length), digest, size and int(size), *map(float, written))

    def own(self) -> list[Path]:
        """The files that are still as they were written."""
        return [path for path, entry in self.entries.items() if entry.describes(path)]

    def open(self, stream: Stream, shown: Path) -> None:
        """Take it for a run, which keeps other runs from writing `shown`."""
        self._file = held(self.path, "ab", shown)
        stream.resources.callback(self.close)
        self._stream = stream
        self._load()
        self.prune()
        for path, entry in self.entries.items():
            if entry.size is None and entry.describes(path):  # its run was killed
                self.entries[path] = entry._replace(size=path.stat().st_size)
        LEDGERS.setdefault(stream, []).append(self)

    def close(self) -> None:
        with self.lock, suppress(OSError):
            if self._is_behind:
                self.save()
            file, self._file = self._file, None
            if file:
                file.close()

    def now(self, seconds: float) -> float:
        """The Unix time at a frame's time."""
        with self.lock:
            if (epoch := self._stream.epoch) is None:
                return time.time()
            was, self._epoch = self._epoch, epoch
            if was is not None and abs(step := epoch - was) > CLOCK_STEP:
                self.entries = {path: old._replace(written=old.written + step) for path, old in self.entries.items()}
                self.save()
            return epoch + seconds

    def prune(self) -> None:
        """Forget the files that are gone."""
        with self.lock:
            self.entries = {path: entry for path, entry in self.entries.items() if path.exists()}

    def forget(self, *paths: Path) -> None:
        with self.lock:
            for path in paths:
                self.entries.pop(path, None)

    def delete(self, path: Path) -> None:
        """Delete a file, unless someone has changed it."""
        with self.lock:
            if (entry := self.entries.pop(path, None)) and entry.describes(path):
                path.unlink(missing_ok=True)

    def note(self, path: Path, seconds: float, finished: bool) -> None:
        """Add a file at a frame's time. If the disk is full, the line is written once there is room."""
        size = path.stat().st_size
        length = min(size, HEAD)
        with self.lock:
            entry = Entry(length, _digest(path, length), size if finished else None, round(self.now(seconds), 3))
            self.entries.pop(path, None)
            self.entries[path], self._lines = entry, self._lines + 1
            if self._is_behind or self._lines > 2 * len(self.entries) + SPARE_LINES or not self.path.exists():
                self.save()
            elif self._file:
                self._is_behind = not self._put(self._file, _line(path, entry))

    @staticmethod
    def _put(file: IO[bytes], lines: bytes) -> bool:
        try:
            return os.write(file.fileno(), lines) == len(lines)
        except OSError:
            return False

    def save(self) -> None:
        """Write it afresh. A kill meanwhile leaves the old one."""
        with self.lock:
            if self._file is None:
                return
            draft, self._is_behind = self.path.with_name(f"{self.path.name}.new"), True
            with suppress(OSError):
                draft.unlink(missing_ok=True)
                file = held(draft, "ab")
                try:
                    if self._put(file, b"".join(_line(*item) for item in self.entries.items())):
                        draft.replace(self.path)
                        file, self._file, self._lines, self._is_behind = self._file, file, len(self.entries), False
                finally:
                    file.close()
                    draft.unlink(missing_ok=True)
