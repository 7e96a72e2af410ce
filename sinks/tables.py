"""A row for each object and frame: CSV, and MOTChallenge text."""

import csv
import io

from isoline.pipeline import Frame, Hidden
from isoline.pipeline.rows import COLUMNS, NAMES, frame_rows
from isoline.sinks.files import LineSink


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r") else cell


class CsvWriter(LineSink):
    """A plain table with a header row, in source pixels and seconds, and in real units where there are any."""

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self.put(f"{','.join(COLUMNS)}\r\n".encode())

    def write(self, frame: Frame) -> None:
        text = io.StringIO()
        table = csv.writer(text)
        for row in frame_rows(frame):
            row[NAMES] = map(as_text, row[NAMES])
            table.writerow(row)
        self.put(text.getvalue().encode(errors="replace"))


class MotWriter(LineSink):
    """MOTChallenge text. It counts frames and pixels from 1, and its boxes take in hidden parts."""

    def write(self, frame: Frame) -> None:
        rows = []
        for found in (*frame.objects, *(frame.get(Hidden) or Hidden()).objects):
            x, y, width, height = found.extent
            # A box starts half a pixel before the centre of its first pixel.
            box = f"{x + 1.5:.2f},{y + 1.5:.2f},{width:.2f},{height:.2f}"
            rows.append(f"{frame.index + 1},{found.id},{box},1,-1,-1,-1\n")
        self.put("".join(rows).encode())
