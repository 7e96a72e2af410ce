"""A row for each object and frame: CSV, and MOTChallenge text."""

from isoline.pipeline import Frame
from isoline.sinks.files import LineSink


class CsvWriter(LineSink):
    """A plain table with a header row, in source pixels and seconds."""

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self.put(b"frame,time,id,state,x,y,width,height,centroid_x,centroid_y,area,velocity_x,velocity_y\n")

    def write(self, frame: Frame) -> None:
        rows = (
            (frame.index, frame.time, o.id, o.state, *o.box, *o.centroid, o.area, *o.velocity)
            for o in frame.objects
        )
        self.put("".join(",".join(map(str, row)) + "\n" for row in rows).encode())


class MotWriter(LineSink):
    """MOTChallenge text. It counts frames and pixels from 1, and its boxes take in hidden parts."""

    def write(self, frame: Frame) -> None:
        rows = []
        for found in frame.objects:
            x, y, width, height = found.extent
            # A box starts half a pixel before the centre of its first pixel.
            box = f"{x + 1.5:.2f},{y + 1.5:.2f},{width:.2f},{height:.2f}"
            rows.append(f"{frame.index + 1},{found.id},{box},1,-1,-1,-1\n")
        self.put("".join(rows).encode())
