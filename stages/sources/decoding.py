"""From a container's packets to timed frames, counting damage on the way."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

from isoline.pipeline.errors import InputError
from isoline.pipeline.frame import Frame
from isoline.pipeline.stream import DEFAULT_RATE, Sound, Stream
from isoline.stages.sources.tap import Tap
from isoline.stages.sources.upright import MAX_PIXELS, Timed, check_size

# A step back of more seconds than this is a restart of the timestamps, as where two recordings were joined.
RESTART = 0.5
# Audio packets kept while no picture has come yet to set the clock by: about ten seconds.
EARLY_SOUNDS = 500
# Pixels. On two cores, which the stages' threads fill, threads for so small a picture cost more than they save.
SMALL = 1024 * 576
SMEAR_FRAMES = 250  # after which a stream that has no keyframes has refreshed itself


class Smeared:
    """On a frame: the stream was damaged since its last keyframe, so the decoder has made up part of the picture."""


def open_container(target: Any, options: dict[str, str] | None = None, **more: Any) -> InputContainer:
    # Probing decodes a picture, so the limit has to be in place from the start.
    options = {"max_pixels": str(MAX_PIXELS), **(options or {})}
    container: InputContainer = av.open(target, "r", options=options, **more)
    return container


class Clock:
    """Turns timestamps into seconds that start at 0 and always rise."""

    def __init__(self, origin: float | None = None) -> None:
        self.origin = origin  # the timestamp of time 0
        self.last: float | None = None
        self._stamp: float | None = None
        self._shift = 0.0  # makes up for restarts

    def __call__(self, stamp: float | None, step: float) -> float:
        """`step` is the usual time between frames, for where the timestamp is missing or repeated."""
        time = 0.0 if self.last is None else self.last + step
        if stamp is not None and stamp != self._stamp:
            if self.origin is None:
                self.origin = stamp - time
            elif self._stamp is not None and stamp < self._stamp - RESTART:
                self._shift = time - (stamp - self.origin)
            time, self._stamp = stamp - self.origin + self._shift, stamp
            if self.last is not None and time < self.last + 1e-4:
                time = self.last + step / 2  # half steps let later timestamps catch up
        self.last = time
        return time


class Decoder:
    """Decodes a container's main video stream, and its audio if a sink listens."""

    def __init__(self, container: InputContainer, stream: Stream, rate: Fraction | None = None) -> None:
        """`rate` times a stream that has no times of its own."""
        self.container, self.stream = container, stream
        videos = [v for v in container.streams.video if not v.disposition & av.stream.Disposition.attached_pic]
        # FFmpeg would draw any text file as a terminal's screen.
        if not videos or container.format.name == "tty":
            raise InputError(f"{stream.source}: it has no video stream")
        best = container.streams.best("video")
        self.video = next((video for video in videos if video is best), videos[0])
        if self.video.cctx is None:
            raise InputError(f"{stream.source}: its video codec is not supported")
        check_size(stream.source, self.video.cctx.width, self.video.cctx.height)
        self.video.cctx.options["max_pixels"] = str(MAX_PIXELS)
        # Threads that take a frame each are the fastest, but hold back as many frames as there are threads.
        self.video.cctx.thread_type = "SLICE" if stream.live else "AUTO"
        if (
            self.video.cctx.width * self.video.cctx.height <= SMALL
            and (os.cpu_count() or 1) <= 2
            and not stream.sampling
        ):
            self.video.cctx.thread_count = 1
        if self.video.cctx.format and not self.video.cctx.format.has_palette:
            stream.depth = self.video.cctx.format.components[0].bits
        audio = container.streams.best("audio") if stream.listeners else None
        self.audio = audio if isinstance(audio, av.AudioStream) and audio.codec_context else None
        self.pixel_aspect = _exact(self.video.sample_aspect_ratio) or Fraction(1)
        rates = self.video.guessed_rate, self.video.average_rate
        if rate and not container.format.flags & av.format.Flags.no_timestamps.value:
            raise InputError(f"{stream.source}: fps is for images, cameras and raw streams; this has its own times")
        self._paced = rate is not None
        self.rate = rate or next((_exact(rate) for rate in rates if rate and rate <= 1000), DEFAULT_RATE)
        self.unit = float(self.video.time_base or 0)  # seconds in a timestamp's 1
        self.clock, self.tap = Clock(), Tap(self.video, stream)
        self.damaged, self._wants_key = 0, False
        self._smeared = 0  # frames for which the last damage may still show
        self.reached = -math.inf  # the latest timestamp in any stream
        self._sounds: deque[Sound] = deque(maxlen=EARLY_SOUNDS)
        self._sound_origin: float | None = None
        self._sound_end = float("-inf")
        self._sound_shift = 0.0

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """The packets to decode. Errors in reading are the caller's to judge."""
        for packet in self.container.demux():
            if not packet.size:
                continue
            if packet.pts is not None:
                self.reached = max(self.reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            self._wants_key &= not (packet.stream is self.video and packet.is_keyframe)
            if (packet.stream is self.video and not self._wants_key) or packet.stream is self.audio:
                yield packet

    def seek(self, time: float, latest: float) -> bool:
        """Jump to about `time`, and say whether decoding can resume there by `latest`."""
        with suppress(av.FFmpegError, StopIteration):
            next(self.frames(self.packets()))
            if (origin := self.clock.origin) is not None:
                target = int((origin + time) / (self.video.time_base or 1))
                self.container.seek(target, stream=self.video)
                key = next(p for p in self.packets() if p.stream is self.video and p.is_keyframe)
                self.container.seek(target, stream=self.video)
                self.clock, self.tap, self._wants_key = Clock(origin), Tap(self.video, self.stream), True
                self._sounds.clear()
                self._sound_end = float("-inf")
                return key.pts is not None and key.pts * key.time_base - origin <= latest
        return False

    def frames(self, packets: Iterable["av.Packet[Any]"]) -> Iterator[Timed]:
        for packet in packets:
            if packet.stream is self.video:
                self.tap.add(packet)
                yield from self._decode(packet)
            else:
                self._hear(packet)
        yield from self._decode(None)

    def _decode(self, packet: "av.Packet[Any] | None") -> Iterator[Timed]:
        try:
            frames = self.video.decode(packet)
        except av.FFmpegError:
            self.damaged, self._smeared = self.damaged + 1, SMEAR_FRAMES
            return
        for frame in frames:
            self.damaged += frame.is_corrupt
            self._smeared = SMEAR_FRAMES if frame.is_corrupt else 0 if frame.key_frame else max(0, self._smeared - 1)
            # AVI stores no presentation times, and FFmpeg's guesses come out in decoding order.
            stamp = frame.dts if self.container.format.name == "avi" else frame.pts
            step = (stamp is None and (frame.duration or 0) * self.unit) or 1 / float(self.rate)
            if self._paced:
                stamp, step = None, 1 / float(self.rate)
            yield self.clock(None if stamp is None else stamp * self.unit, step), frame

    def marked(self, frame: Frame) -> Frame:
        """The frame that was last decoded, saying so if damage may show in it."""
        return frame.add(Smeared()) if self._smeared else frame

    def _hear(self, packet: "av.Packet[Any]") -> None:
        decoded: list[av.AudioFrame] = []
        with suppress(av.FFmpegError):  # a bad packet leaves a gap, which the writer keeps silent
            decoded = packet.decode()
        duration = (packet.duration or 0) * float(packet.time_base)
        duration = duration or sum(part.samples / part.rate for part in decoded)
        if packet.pts is None:
            time = max(self._sound_end, 0.0)
        else:
            time = packet.pts * float(packet.time_base) + self._sound_shift
        if time < self._sound_end - RESTART:
            self._sound_shift += self._sound_end - time
            time = self._sound_end
        self._sound_end = time + duration
        self._sounds.append(Sound(time, duration, bytes(packet), decoded))
        self._pass_sounds()

    def start_sound(self, time: float) -> None:
        """Begin to hand audio and packets to the sinks, with the clock's `time` as their time 0."""
        self._sound_origin = (self.clock.origin or 0.0) + time
        self.tap.start(self._sound_origin)
        self._pass_sounds()

    def _pass_sounds(self) -> None:
        while self._sounds and self._sound_origin is not None:
            sound = self._sounds.popleft()
            for listener in self.stream.listeners:
                listener.append(sound._replace(time=sound.time - self._sound_origin))


def _exact(ratio: av.AVRational) -> Fraction:
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(0)
