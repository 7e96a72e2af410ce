"""Rolling an output over to new files."""

import glob
import math
from contextlib import suppress
from pathlib import Path

from isoline.pipeline import Frame, Stream
from isoline.pipeline.errors import require
from isoline.pipeline.sink import is_full, report_unwritten
from isoline.sinks.files import FileSink, Replacement, ReplacingSink, check_output, not_ours, stamp, unused
from isoline.sinks.ledger import Ledger

TIME = "{time}"
RETRY_SECONDS = 30.0  # after a live segment could not be written


class Segments(ReplacingSink):
    """Writes name-00000.ext, name-00001.ext, ..., each complete in itself and `seconds` long.

    If the sink's name holds {time}, each has its start there instead of a number: for a live source that is the time
    of day, and they are cut on the clock. A live run goes on after the files that are there, so restarting it loses
    nothing. Overwriting removes the segments that isoline wrote before, and no other file.
    """

    ordered = True

    def __init__(self, sink: FileSink, seconds: float) -> None:
        require(1 <= seconds < math.inf, f"a segment lasts at least 1 second, not {seconds}")
        self.sink, self.seconds, self.path = sink, seconds, sink.path
        self.threaded, self._is_new = sink.threaded, False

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
        endings = (path.stem.rpartition("-")[2] for path in (*usual, *self._ledger.entries))
        return self._free(max((int(ending) for ending in endings if ending.isdecimal()), default=-1) + 1)

    def prepare(self, stream: Stream) -> None:
        self._ledger = Ledger(self.path.with_name(f".{self.path.name}.segments"))
        self.sink.path = self._numbered(self._after_the_last())
        self.sink.prepare(stream)

    def open(self, frame: Frame) -> None:
        stream = self._stream = frame.stream
        self._ends, self._faults, self._is_new = frame.time, 0, False
        self._is_open = self._failing = self._started = False
        is_new = not self._ledger.path.exists()
        self._ledger.open(stream, self.path)
        self._is_new = is_new
        if not stream.live:
            old = set(self._ledger.own())
            for path in old:
                check_output(path, stream.inputs, self.sink.overwrite)
            for path in map(self._numbered, range(math.ceil((stream.duration or 1) / self.seconds))):
                if path.exists() and path not in old:
                    raise not_ours(path)
            self._replacement = Replacement(*old)
        self._number = self._after_the_last() if stream.live else 0

    def _begin(self, frame: Frame) -> None:
        at = self._stream.time_of_day(frame.time) if self._stream.live and TIME in self.path.name else None
        if at:
            since_midnight = at.hour * 3600 + at.minute * 60 + at.second + at.microsecond / 1e6
            # A frame may be a moment short of the clock's mark, which then is not the next one.
            left = self.seconds - since_midnight % self.seconds
            self._ends = frame.time + left + self.seconds * (left < min(self.seconds / 2, 1))
        elif frame.time >= self._ends - 1e-6:
            self._ends += self.seconds * (1 + (frame.time - self._ends + 1e-6) // self.seconds)
        if TIME in self.path.name:
            self.sink.path = unused(self.path.with_name(self.path.name.replace(TIME, stamp(self._stream, frame.time))))
        else:
            self._number = self._free(self._number)
            self.sink.path = self._numbered(self._number)
        self._noted = False
        try:
            self.sink.open(frame)
        except OSError:
            self.sink.abandon()
            raise
        self._is_open, self._number = True, self._number + 1
        if self._started:
            self.sink.commit()

    def _write(self, frame: Frame) -> None:
        if frame.time >= self._ends - 1e-6:
            faults = self._stream.damaged + sum(gap.end < frame.time for gap in self._stream.gaps)
            self.close(faults == self._faults)
            self._faults = faults
            self._begin(frame)
        self._time = frame.time
        if not self._is_open:
            return self.sink.skip(frame)
        self.sink.write(frame)
        if not (self._replacement or self._noted) and self.sink.path.stat().st_size:
            self._ledger.note(self.sink.path, frame.time, finished=False)
            self._noted, self._failing = True, False
        return None

    def write(self, frame: Frame) -> None:
        try:
            self._write(frame)
        except OSError as error:
            if not (self._stream.live and (self._started or is_full(error))):
                raise
            self._failed(error)
            self._time, self._ends = frame.time, frame.time + min(self.seconds, RETRY_SECONDS)
            self.close(False)

    def _failed(self, error: OSError) -> None:
        report_unwritten(self._stream, self.sink.path, error, quietly=self._failing)
        self._failing = True

    def close(self, complete: bool) -> None:
        if not self._is_open:
            return
        self._is_open, path = False, self.sink.path
        try:
            self.sink.close(complete)
        except OSError as error:
            if not self._stream.live:
                raise
            if not self._failing:
                self._failed(error)
        finally:
            with suppress(FileNotFoundError):
                if self._failing and not path.stat().st_size:
                    path.unlink()
                elif not self._replacement:  # or the start has failed, and the old files are coming back
                    self._ledger.note(path, self._time, finished=True)

    def commit(self) -> None:
        self._started = True
        self.sink.commit()
        if self._replacement:
            self._ledger.forget(*self._ledger.entries)
            self._ledger.save()
        super().commit()

    def abandon(self) -> None:
        self.sink.abandon()
        super().abandon()
        if self._is_new:
            self._ledger.close()
            self._ledger.path.unlink()
