"""Writing the contour log. `isoline.pipeline.log` has its format and its reader."""

from isoline.pipeline import Frame, Stream
from isoline.pipeline.log import end_line, frame_line, gap_line, header_line
from isoline.sinks.files import LineSink


class ContourLog(LineSink):
    """JSON Lines: a header, a line for every frame, and an end line."""

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        self._time = 0.0

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._stream, self._frames = frame.stream, 0
        self.put(header_line(frame))

    def write(self, frame: Frame) -> None:
        gaps = self._stream.gaps
        if gaps and gaps[-1].end > self._time:
            self.put(b"".join(gap_line(gap) for gap in gaps if self._time < gap.end <= frame.time))
        self.put(frame_line(frame))
        self._frames += 1
        self._time = frame.time

    def close(self, complete: bool) -> None:
        try:
            self.put(end_line(self._stream, self._frames, complete))
        finally:
            super().close(complete)
