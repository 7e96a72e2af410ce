"""Codecs and containers, as every sink that writes video sets them up."""

import os
from datetime import UTC
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import OutputContainer

from isoline.pipeline import Frame, OutputError, Stream
from isoline.pipeline.picture import DEEP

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
PRORES = Codec("prores_ks", 0, 0, {"profile": "4444"}, {})  # what editors take for transparency in a MOV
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


def open_output(path: Path, suffix: str, stream: Stream, time: float) -> OutputContainer:
    """A container whose first frame is at `time`. It carries its time of day, if that is known."""
    kind, options = CONTAINERS[suffix]
    options = {**options, "flush_packets": "1", "max_interleave_delta": "200000"}
    container = av.open(f"file:{path.absolute()}", "w", kind, container_options=options)
    if at := stream.time_of_day(time):
        container.metadata["creation_time"] = f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    return container


class Encoding:
    """A choice of codec and quality, checked against the kind of file."""

    def __init__(self, path: Path, codec: str | None, quality: int | None) -> None:
        self.suffix = suffix = path.suffix.lower()
        if suffix not in CONTAINERS:
            raise OutputError(f"{path}: a video's name ends in {', '.join(CONTAINERS)}")
        allowed = {".webm": ["vp9", "av1"], ".mov": ["h264", "hevc"]}.get(suffix, list(CODECS))
        if codec not in (None, *allowed):
            raise OutputError(f"{path}: the codec for {suffix} is {' or '.join(allowed)}, not {codec}")
        self.codec, self.deep_codec = codec or allowed[0], codec or ("hevc" if "hevc" in allowed else "av1")
        if quality is not None and not 1 <= quality <= CODECS[self.codec].worst:
            raise OutputError(f"quality for {self.codec} is from 1 (best) to {CODECS[self.codec].worst}")
        self.quality, self.is_default = quality, codec is None and quality is None

    def _choice(self, frame: Frame) -> tuple[Codec, str]:
        if frame.picture.alpha is not None:
            if self.suffix == ".mov" and self.is_default:
                return PRORES, "yuva444p10le"
            if self.codec == "vp9" and self.suffix != ".mp4":
                return CODECS["vp9"], "yuva420p"
        deep = frame.stream.depth > 8 and self.deep_codec in DEEP_CODECS
        return (CODECS[self.deep_codec], DEEP) if deep else (CODECS[self.codec], "yuv420p")

    def add_to(self, container: OutputContainer, frame: Frame, **more: str) -> "Encoder":
        codec, layout = self._choice(frame)
        os.environ.setdefault("SVT_LOG", "1")  # or the AV1 encoder prints its settings
        prompt = codec.prompt if frame.stream.live or frame.stream.rate < PROMPT_RATE else {}
        quality = {"crf": str(self.quality or codec.quality)} if codec.worst else {}
        options = codec.options | prompt | quality | more
        video: Any = container.add_stream(codec.encoder, frame.stream.rate, options, time_base=TICK)
        context = video.codec_context
        context.width, context.height = (side + side % 2 for side in frame.picture.size)
        context.pix_fmt, context.time_base, context.thread_type, context.color_range = layout, TICK, "AUTO", 1
        frame.picture.colour.tag(context)
        tag_for_players(video)
        return Encoder(video, layout, bool(codec.prompt) and not prompt)


def tag_for_players(video: av.VideoStream) -> None:
    if video.cctx.codec.canonical_name == "hevc" and video.container.format.name != "matroska":
        video.cctx.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag


class Encoder(NamedTuple):
    video: av.VideoStream
    layout: str
    reorders: bool

    def fitted(self, frame: Frame, drawn: av.VideoFrame) -> av.VideoFrame:
        """A drawn picture, with the depth or the transparency that is encoded."""
        if self.layout == DEEP:
            return frame.picture.deepened(drawn)
        return frame.picture.translucent(drawn) if self.layout.startswith("yuva") else drawn
