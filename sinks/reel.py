"""The last seconds of a run, held compressed: the source's own packets, or else ours."""

import io
import math
from collections import deque
from collections.abc import Iterator

import av
from av.video.frame import PictureType

from isoline.pipeline import Frame, Stream
from isoline.pipeline.stream import Coded, lasting
from isoline.sinks.encoding import TICK, Encoder, Encoding
from isoline.sinks.overlay import Overlay, Trails

KEY_SECONDS = 2.0  # between our keyframes, at which a clip can start
# A file's frames wait unencoded while they fit in this many bytes, since most will be in no clip.
WAITING_BYTES, FRAME_BYTES = 96 << 20, 1 << 20


def _weight(frame: Frame) -> int:
    width, height = frame.picture.size
    return max(FRAME_BYTES, frame.picture.in_memory * width * height * 3 // 2)


class Reel:
    """Turns frames into packets. It copies for as long as every frame arrives just as it was decoded."""

    def __init__(self, stream: Stream, encoding: Encoding, overlay: Overlay) -> None:
        self._stream, self._encoding, self._overlay = stream, encoding, overlay
        self._tapped: deque[Coded] = deque()
        self.copies = encoding.is_default and not overlay.style
        if self.copies:
            stream.taps.append(self._tapped)
        self._encoder: Encoder | None = None
        self._waiting: deque[tuple[Frame, Trails, int]] = deque()
        self._frames = self._bytes = 0

    def stops_copying(self, frame: Frame) -> bool:
        """Whether a stage has now edited or dropped a frame. The packets that were handed on must then be let go."""
        self._frames += 1
        whole = frame.index < self._frames + self._stream.dropped
        if not self.copies or (whole and frame.picture.tapped and not self._stream.redacted):
            return False
        self.copies, self._stream.taps = False, [tap for tap in self._stream.taps if tap is not self._tapped]
        self._tapped.clear()
        return True

    def add(self, frame: Frame, trails: Trails, wanted: bool, since: float) -> Iterator[Coded]:
        """The packets that are ready. Unless frames are `wanted` now, only those after `since` ever can be."""
        if self.copies:
            # A file is read ahead of its frames, and what they will be like is not known yet.
            while self._tapped and self._tapped[0].time <= frame.time + 1e-3:
                yield self._tapped.popleft()
            return
        room = 0 if wanted or self._stream.live else WAITING_BYTES
        frame = frame.lightened() if room else frame
        self._waiting.append((frame, trails, _weight(frame)))
        self._bytes += self._waiting[-1][2]
        while self._waiting and (self._bytes > room or self._waiting[0][0].time < since):
            old, trails, weight = self._waiting.popleft()
            self._bytes -= weight
            yield from self.flush() if old.time < since and room else self._encode(old, trails)

    def _encode(self, frame: Frame, trails: Trails) -> Iterator[Coded]:
        if self._encoder is None:
            # An MP4 that stays empty. It makes the encoder describe its track as the clips need.
            container = av.open(io.BytesIO(), "w", "mp4")
            self._encoder = self._encoding.add_to(container, frame, bf="0")
            container.start_encoding()
            self._track, self._tick, self._key_due = lasting(self._encoder.video), -1, -math.inf
        picture = self._encoder.fitted(frame, self._overlay.render(frame, trails))
        picture.pts = self._tick = max(round(frame.time * TICK.denominator), self._tick + 1)
        picture.time_base = TICK
        if frame.time >= self._key_due:
            picture.pict_type, self._key_due = PictureType.I, frame.time + KEY_SECONDS
        yield from self._packets(self._encoder.video, picture)

    def _packets(self, video: av.VideoStream, picture: av.VideoFrame | None) -> Iterator[Coded]:
        for packet in video.encode(picture):
            time, stored = (float((stamp or 0) * packet.time_base) for stamp in (packet.pts, packet.dts))
            yield Coded(time, stored, 1 / float(self._stream.rate), packet.is_keyframe, bytes(packet), self._track)

    def flush(self) -> Iterator[Coded]:
        """What the encoder still holds. Later frames start another track."""
        if encoder := self._encoder:
            self._encoder = None
            with encoder.video.container:  # or its threads and pictures would stay until a collection
                yield from self._packets(encoder.video, None)
