"""A row for each episode."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from isoline.pipeline import Frame, Stream
from isoline.pipeline.episodes import Episode, Turns
from isoline.sinks.files import LineSink
from isoline.sinks.tables import as_text

COLUMNS = "source", "episode", "start", "end", "seconds", "at", "objects", "labels", "zones"


def episode_row(episode: Episode, stream: Stream) -> dict[str, Any]:
    """Its times are seconds of the source."""
    at, (start, end) = stream.time_of_day(episode.start), (round(stream.start + time, 3) for time in episode[1:3])
    times = start, end, round(end - start, 3), at and at.isoformat(timespec="seconds")
    names = "|".join(episode.labels), "|".join(episode.zones)
    return dict(zip(COLUMNS, (stream.source, episode.number, *times, episode.objects, *names), strict=True))


def csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode(errors="replace")


class EpisodeTable(LineSink):
    """A CSV file that gains a row as each episode ends."""

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._stream, self._turns = frame.stream, Turns()
        self.put(csv_lines([COLUMNS]))

    def _add(self, episode: Episode | None) -> None:
        if episode:
            self.put(csv_lines([episode_row(episode, self._stream).values()]))

    def write(self, frame: Frame) -> None:
        self._add(self._turns.at(frame)[0])

    def lost(self) -> None:
        self._add(self._turns.end())

    def close(self, complete: bool) -> None:
        try:
            self.lost()
        finally:
            super().close(complete)
