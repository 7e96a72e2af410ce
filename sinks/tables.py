"""A row for each object and frame: CSV, and MOTChallenge text."""

import csv
import io

from isoline.pipeline import Counts, Frame, Hidden
from isoline.pipeline.log import as_json
from isoline.sinks.files import LineSink

COLUMNS = (
    "frame,time,id,state,x,y,width,height,centroid_x,centroid_y,area,velocity_x,velocity_y,zones,events,source,"
    "label,score,data"
)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r") else cell


class CsvWriter(LineSink):
    """A plain table with a header row, in source pixels and seconds."""

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self.put(f"{COLUMNS}\r\n".encode())

    def write(self, frame: Frame) -> None:
        events, marks = frame.get(Counts) or Counts()
        text = io.StringIO()
        table = csv.writer(text)
        for found in frame.objects:
            zones = "|".join(mark.name for mark in marks if found.id in mark.inside)
            happened = "|".join(f"{e.direction or e.kind} {e.name}" for e in events if e.id == found.id)
            numbers = *found.box, *found.centroid, found.area, *found.velocity
            names = map(as_text, (zones, happened, frame.stream.source, found.label or ""))
            extras = found.score, as_json(dict(found.data)).decode() if found.data else ""
            table.writerow((frame.index, frame.time, found.id, found.state, *numbers, *names, *extras))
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
