"""A folder of tables about a whole run, and joining those of several runs."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import IO, Any

from isoline.pipeline import Frame, OutputError, Sink, Stream
from isoline.pipeline.tabulate import Row, Tabulator
from isoline.sinks.files import FileSink, StrPath, check_output
from isoline.sinks.tables import as_text

TABLES = "objects.csv", "events.csv", "doubts.csv", "intervals.csv"
# A live run's tables are written again every so many seconds, but for no more than this share of its time.
REFRESH_SECONDS, REFRESH_SHARE = 60.0, 0.01


def write_table(file: IO[str], columns: Sequence[str], rows: Iterable[Row]) -> None:
    """Write CSV in which no name can pass for a formula."""

    def cell(value: Any) -> Any:
        return as_text(value) if isinstance(value, str) else value

    table = csv.writer(file)
    table.writerow(map(cell, columns))
    table.writerows([cell(row[column]) for column in columns] for row in rows)


def _opened(path: Path, mode: str) -> IO[str]:
    return path.open(mode, encoding="utf-8-sig" if mode == "r" else "utf-8", errors="replace", newline="")


@contextmanager
def _replacing(path: Path) -> Iterator[IO[str]]:
    """A file that takes the place of one only when it is whole."""
    draft = path.with_name(f".isoline-{os.getpid()}-{path.name}")
    try:
        with _opened(draft, "w") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def join_tables(paths: Sequence[Path], into: Path) -> None:
    """Put tables of one kind end to end. A count that one of them lacks, as of a label that it never saw, is 0."""
    columns: list[str] = []
    for path in paths:
        with _opened(path, "r") as file:
            place = 0
            for column in next(csv.reader(file), []):  # a new column goes after the one that it follows here
                if column not in columns:
                    columns.insert(place, column)
                place = columns.index(column) + 1
    blank = {column: 0 if ":" in column else None for column in columns}
    with _replacing(into) as out:
        table = csv.DictWriter(out, columns, extrasaction="ignore")
        table.writeheader()
        for path in paths:
            with _opened(path, "r") as file:
                table.writerows(blank | row for row in csv.DictReader(file))


class Tables(Sink):
    """Writes objects.csv, events.csv, intervals.csv and doubts.csv in a folder, which it makes if need be."""

    ordered = expendable = True

    def __init__(self, folder: StrPath, *, interval: float | None = None, overwrite: bool = False) -> None:
        """`interval` is in seconds."""
        self.folder, self.interval = Path(folder), Tabulator(interval).interval
        self.paths = [self.folder / name for name in TABLES]
        self._parts = [FileSink(path, overwrite=overwrite) for path in self.paths]

    @property
    def name(self) -> str:
        return f"Tables({self.folder})"

    def prepare(self, stream: Stream) -> None:
        if not self.folder.is_dir():
            if self.folder.exists():
                raise OutputError(f"{self.folder}: that is a file, and tables need a folder")
            check_output(self.folder, [], False)
            self.folder.mkdir(exist_ok=True)
            stream.resources.callback(self._remove_if_empty)
        for part in self._parts:
            part.prepare(stream)

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            self.folder.rmdir()

    def open(self, frame: Frame) -> None:
        self._tabulator, self._due = Tabulator(self.interval), monotonic() + REFRESH_SECONDS
        for part in self._parts:
            part.open(frame)

    def write(self, frame: Frame) -> None:
        self._tabulator.add(frame)
        if frame.stream.live and (began := monotonic()) >= self._due:
            self._save()
            self._due = monotonic() + max(REFRESH_SECONDS, (monotonic() - began) / REFRESH_SHARE)

    def _save(self) -> None:
        for path in self.paths:
            # So that a full disk or a kill costs no rows that were saved. A pipe or a device stays what it is.
            with _replacing(path.resolve()) if path.is_file() else _opened(path, "w") as file:
                write_table(file, *getattr(self._tabulator, path.stem)())

    def close(self, complete: bool) -> None:
        self._save()
        del self._tabulator

    def commit(self) -> None:
        for part in self._parts:
            part.commit()

    def abandon(self) -> None:
        for part in self._parts:
            part.abandon()
