"""Rolling an output over to new files."""

import glob
import math
from pathlib import Path

from isoline.pipeline import Frame, Stream
from isoline.pipeline.errors import require
from isoline.sinks.files import FileSink, Replacement, ReplacingSink, check_output


class Segments(ReplacingSink):
    """Writes name-00000.ext, name-00001.ext, ..., each complete in itself and `seconds` long.

    A live run numbers on after the files that are there, so restarting it loses nothing.
    """

    def __init__(self, sink: FileSink, seconds: float) -> None:
        require(1 <= seconds < math.inf, f"a segment lasts at least 1 second, not {seconds}")
        self.sink, self.seconds, self.path = sink, seconds, sink.path
        self.threaded = sink.threaded

    @property
    def name(self) -> str:
        return self.sink.name

    def _numbered(self, number: int) -> Path:
        return self.path.with_stem(f"{self.path.stem}-{number:05d}")

    def _existing(self) -> dict[int, Path]:
        found = self.path.parent.glob(f"{glob.escape(self.path.stem)}-[0-9]*{glob.escape(self.path.suffix)}")
        numbers = {int(tail): path for path in found if (tail := path.stem.rpartition("-")[2]).isdecimal()}
        return {number: path for number, path in numbers.items() if path == self._numbered(number)}

    def prepare(self, stream: Stream) -> None:
        self._number = max(self._existing(), default=-1) + 1
        self.sink.path = self._numbered(self._number)
        self.sink.prepare(stream)

    def open(self, frame: Frame) -> None:
        self._stream, self._ends, self._faults = frame.stream, frame.time + self.seconds, 0
        if not frame.stream.live:
            old = self._existing().values()
            for path in old:
                check_output(path, frame.stream.inputs, self.sink.overwrite)
            self._number, self._replacement = 0, Replacement(*old)
        self.sink.path = self._numbered(self._number)
        self.sink.open(frame)
        self._is_open = True

    def write(self, frame: Frame) -> None:
        if frame.time >= self._ends - 1e-6:
            faults = self._stream.damaged + sum(gap.end < frame.time for gap in self._stream.gaps)
            self.close(faults == self._faults)
            self._ends += self.seconds * (1 + (frame.time - self._ends + 1e-6) // self.seconds)
            self._number, self._faults = self._number + 1, faults
            self.sink.path = self._numbered(self._number)
            self.sink.open(frame)
            self.sink.commit()
            self._is_open = True
        self.sink.write(frame)

    def close(self, complete: bool) -> None:
        if self._is_open:
            self._is_open = False
            self.sink.close(complete)

    def commit(self) -> None:
        self.sink.commit()
        super().commit()

    def abandon(self) -> None:
        self.sink.abandon()
        super().abandon()
