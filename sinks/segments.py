"""Rolling an output over to new files."""

import glob
import math
from pathlib import Path

from isoline.pipeline import Frame, Stream
from isoline.pipeline.errors import require
from isoline.sinks.files import FileSink, Replacement, ReplacingSink, check_output, lock, not_ours
from isoline.sinks.ledger import Ledger


class Segments(ReplacingSink):
    """Writes name-00000.ext, name-00001.ext, ..., each complete in itself and `seconds` long.

    A live run numbers on after the files that are there, so restarting it loses nothing. Overwriting removes the
    segments that isoline wrote before, and no other file.
    """

    ordered = True

    def __init__(self, sink: FileSink, seconds: float) -> None:
        require(1 <= seconds < math.inf, f"a segment lasts at least 1 second, not {seconds}")
        self.sink, self.seconds, self.path = sink, seconds, sink.path
        self.threaded, self._is_new = sink.threaded, False
        self.ledger = Ledger(self.path.with_name(f".{self.path.name}.segments"))

    @property
    def name(self) -> str:
        return self.sink.name

    def _numbered(self, number: int) -> Path:
        return self.path.with_stem(f"{self.path.stem}-{number:05d}")

    def _free(self, number: int) -> int:
        while self._numbered(number).exists():
            number += 1
        return number

    def _after_the_last(self) -> int:
        # Longer numbers are dates in the user's own files, unless the ledger has them.
        usual = self.path.parent.glob(f"{glob.escape(self.path.stem)}-{'[0-9]' * 5}{glob.escape(self.path.suffix)}")
        numbers = (int(path.stem.rpartition("-")[2]) for path in (*usual, *self.ledger.own()))
        return self._free(max(numbers, default=-1) + 1)

    def prepare(self, stream: Stream) -> None:
        self.sink.path = self._numbered(self._after_the_last())
        self.sink.prepare(stream)

    def open(self, frame: Frame) -> None:
        stream = self._stream = frame.stream
        self._ends, self._faults, self._is_new = frame.time + self.seconds, 0, False
        is_new = not self.ledger.path.exists()
        self._record = stream.resources.enter_context(self.ledger.path.open("ab"))
        lock(self._record.fileno(), self.path)
        self._is_new = is_new
        if not stream.live:
            old = set(self.ledger.own())
            for path in old:
                check_output(path, stream.inputs, self.sink.overwrite)
            for path in map(self._numbered, range(math.ceil((stream.duration or 1) / self.seconds))):
                if path.exists() and path not in old:
                    raise not_ours(path)
            self._replacement = Replacement(*old)
        self._begin(self._after_the_last() if stream.live else 0, frame)

    def _begin(self, number: int, frame: Frame) -> None:
        self._number = self._free(number)
        self.sink.path = self._numbered(self._number)
        self.sink.open(frame)
        self._is_open, self._noted = True, False

    def write(self, frame: Frame) -> None:
        if frame.time >= self._ends - 1e-6:
            faults = self._stream.damaged + sum(gap.end < frame.time for gap in self._stream.gaps)
            self.close(faults == self._faults)
            self._ends += self.seconds * (1 + (frame.time - self._ends + 1e-6) // self.seconds)
            self._faults = faults
            self._begin(self._number + 1, frame)
            self.sink.commit()
        self.sink.write(frame)
        if not self._replacement:
            self._noted = self._noted or Ledger.note(self._record, self.sink.path, finished=False)

    def close(self, complete: bool) -> None:
        if self._is_open:
            self._is_open = False
            self.sink.close(complete)
            if not self._replacement:  # or the start has failed, and the old files are coming back
                Ledger.note(self._record, self.sink.path, finished=True)

    def commit(self) -> None:
        self.sink.commit()
        if self._replacement:
            self._record.truncate(0)
        super().commit()

    def abandon(self) -> None:
        self.sink.abandon()
        super().abandon()
        if self._is_new:
            self._record.close()
            self.ledger.path.unlink()
