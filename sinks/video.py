"""The annotated video."""

from collections import deque
from collections.abc import Iterable

import av
from av.video.frame import PictureType

from isoline.pipeline import Frame, Stream
from isoline.pipeline.stream import Sound
from isoline.sinks.encoding import CONTAINERS as CONTAINERS
from isoline.sinks.encoding import TICK, Encoding, open_output
from isoline.sinks.files import FileSink, StrPath
from isoline.sinks.overlay import DEFAULT_STYLE, Overlay, check_style
from isoline.sinks.soundtrack import LONGEST_STEP, Soundtrack, drop_before


class VideoWriter(FileSink):
    """Every frame at its own time, with its colours and the source's audio, and objects drawn on it.

    `codec` is h264, vp9, hevc or av1. The last two keep a source's 10 bits, and are the defaults for one.
    `quality` is the encoder's CRF: lower is better and larger. A cut-out stays transparent in WebM and MOV.
    """

    threaded = ordered = True

    def __init__(
        self,
        path: StrPath,
        *,
        style: str | Iterable[str] = DEFAULT_STYLE,
        codec: str | None = None,
        quality: int | None = None,
        audio: bool = True,
        overwrite: bool = False,
    ) -> None:
        super().__init__(path, overwrite=overwrite)
        self.encoding = Encoding(self.path, codec, quality)
        self.style, self.audio = check_style(style), audio

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        self._sounds: deque[Sound] = stream.listen() if self.audio else deque()

    def open(self, frame: Frame) -> None:
        super().open(frame)
        stream = frame.stream
        self._container = open_output(self.path, self.encoding.suffix, stream, frame.time)
        self._encoder = self.encoding.add_to(self._container, frame)
        self._soundtrack = None
        if self.audio and stream.audio:
            self._soundtrack = Soundtrack(self._container, stream.audio, self._sounds, frame.time)
        self._container.start_encoding()
        self._last: av.VideoFrame | None = None
        self._is_mp4 = self.encoding.suffix in (".mp4", ".mov")
        self._holds = self._is_mp4 and self._encoder.reorders
        stream.videos.append((self.path, frame.time))
        self._overlay = Overlay(self.style)
        self._origin, self._tick, self._step = frame.time, -1, round(1 / stream.rate / TICK)

    def write(self, frame: Frame) -> None:
        picture = self._encoder.fitted(frame, self._overlay.draw(frame))
        tick = max(round((frame.time - self._origin) * TICK.denominator), self._tick + 1)
        if self._last and self._holds:
            self._encode(self._last)
        while self._last and self._is_mp4 and (tick - self._tick) * TICK > LONGEST_STEP:
            self._last.pts = self._tick = self._tick + round(LONGEST_STEP / TICK / 2)
            self._encode(self._last)
        self._step = tick - self._tick if tick else self._step
        picture.pts = self._tick = tick
        picture.time_base, self._last = TICK, picture
        if self._soundtrack:
            self._soundtrack.write_until(frame.time)
        if not self._holds:
            self._encode(picture)

    def skip(self, frame: Frame) -> None:
        drop_before(self._sounds, frame.time)

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._encoder.video.encode(picture):
            packet.duration = self._step  # only the last frame's matters: the rest follow from their times
            self._container.mux(packet)

    def close(self, complete: bool) -> None:
        with self._container:
            if self._last and self._holds:
                # FFmpeg ends an MP4 with the latest frame of its last piece, which may be one that was stored early.
                # A keyframe is never stored before others.
                self._last.pict_type = PictureType.I
                self._encode(self._last)
            if self._soundtrack:
                self._soundtrack.write_until(self._origin + float((self._tick + self._step) * TICK))
                self._soundtrack.close()
            self._encode(None)
