"""The annotated video."""

import os
from collections import deque
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.video.frame import PictureType

from isoline.pipeline import Frame, OutputError, Stream
from isoline.pipeline.picture import DEEP
from isoline.pipeline.stream import Sound
from isoline.sinks.files import FileSink, StrPath
from isoline.sinks.overlay import DEFAULT_STYLE, Overlay, check_style
from isoline.sinks.soundtrack import LONGEST_STEP, Soundtrack

TICK = Fraction(1, 90000)


class Codec(NamedTuple):
    encoder: str
    quality: int  # the default CRF
    worst: int
    options: dict[str, str]
    prompt: dict[str, str]  # added where frames must not wait in the encoder


CODECS = {
    # With its AVX-512 routines, x264 encodes the same frames differently from run to run.
    "h264": Codec(
        "libx264",
        23,
        51,
        {"preset": "veryfast", "x264-params": "cpu-independent=1", "forced-idr": "1"},
        {"tune": "zerolatency"},
    ),
    "hevc": Codec(
        "libx265",
        26,
        51,
        {"preset": "veryfast", "x265-params": "log-level=none", "forced-idr": "1"},
        {"tune": "zerolatency"},
    ),
    "av1": Codec("libsvtav1", 32, 63, {"preset": "10"}, {}),
    "vp9": Codec(
        "libvpx-vp9",
        32,
        63,
        {"b": "0", "deadline": "realtime", "cpu-used": "7", "row-mt": "1", "lag-in-frames": "0"},
        {},
    ),
}
DEEP_CODECS = "hevc", "av1"  # few players decode 10-bit H.264, and PyAV's VP9 encoder has only 8 bits

# Written in short pieces that are flushed at once, so that a killed run leaves a file that plays.
# On closing, an MP4 becomes an ordinary one with a single index.
_MP4 = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "400000"}
_MATROSKA = {"cluster_time_limit": "400"}
CONTAINERS = {
    ".mp4": ("mp4", _MP4),
    ".mov": ("mov", _MP4),
    ".mkv": ("matroska", _MATROSKA),
    ".webm": ("webm", _MATROSKA),
}
# Below this many frames a second, the encoder's look-ahead would hold back more than a second.
PROMPT_RATE = 20


class VideoWriter(FileSink):
    """Every frame at its own time, with its colours and the source's audio, and objects drawn on it.

    `codec` is h264, vp9, hevc or av1. The last two keep a source's 10 bits, and are the defaults for one.
    `quality` is the encoder's CRF: lower is better and larger.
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
        suffix = self.path.suffix.lower()
        if suffix not in CONTAINERS:
            raise OutputError(f"{path}: a video's name ends in {', '.join(CONTAINERS)}")
        allowed = {".webm": ["vp9", "av1"], ".mov": ["h264", "hevc"]}.get(suffix, list(CODECS))
        if codec not in (None, *allowed):
            raise OutputError(f"{path}: the codec for {suffix} is {' or '.join(allowed)}, not {codec}")
        self.codec, self.deep_codec = codec or allowed[0], codec or ("hevc" if "hevc" in allowed else "av1")
        if quality is not None and not 1 <= quality <= CODECS[self.codec].worst:
            raise OutputError(f"quality for {self.codec} is from 1 (best) to {CODECS[self.codec].worst}")
        self.quality = quality
        self.style, self.audio = check_style(style), audio

    def prepare(self, stream: Stream) -> None:
        super().prepare(stream)
        self._sounds: deque[Sound] = stream.listen() if self.audio else deque()

    def open(self, frame: Frame) -> None:
        super().open(frame)
        stream = frame.stream
        name = self.deep_codec if stream.depth > 8 else self.codec
        codec, self._deep = CODECS[name], stream.depth > 8 and name in DEEP_CODECS
        os.environ.setdefault("SVT_LOG", "1")  # or the AV1 encoder prints its settings
        kind, options = CONTAINERS[self.path.suffix.lower()]
        options = {**options, "flush_packets": "1", "max_interleave_delta": "200000"}
        self._container = av.open(f"file:{self.path.absolute()}", "w", kind, container_options=options)
        prompt = codec.prompt if stream.live or stream.rate < PROMPT_RATE else {}
        video: Any = self._container.add_stream(
            codec.encoder,
            stream.rate,
            {**codec.options, **prompt, "crf": str(self.quality or codec.quality)},
            time_base=TICK,
        )
        self._video: av.VideoStream = video
        context = self._video.codec_context
        context.width, context.height = (side + side % 2 for side in frame.picture.size)
        context.pix_fmt, context.time_base, context.thread_type, context.color_range = (
            DEEP if self._deep else "yuv420p",
            TICK,
            "AUTO",
            1,
        )
        frame.picture.colour.tag(context)
        if name == "hevc" and kind != "matroska":
            context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag
        self._soundtrack = None
        if self.audio and stream.audio:
            self._soundtrack = Soundtrack(self._container, stream.audio, self._sounds, frame.time)
        self._container.start_encoding()
        self._last: av.VideoFrame | None = None
        self._is_mp4, self._holds = kind in ("mp4", "mov"), kind in ("mp4", "mov") and bool(codec.prompt) and not prompt
        self._overlay = Overlay(self.style)
        self._origin, self._tick, self._step = frame.time, -1, round(1 / stream.rate / TICK)

    def write(self, frame: Frame) -> None:
        picture = self._overlay.draw(frame)
        picture = frame.picture.deepened(picture) if self._deep else picture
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

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._video.encode(picture):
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
