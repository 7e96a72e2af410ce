"""Carrying a source's audio into an output, in step with the pictures."""

from collections import deque
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from isoline.pipeline.stream import Sound

# FFmpeg would put more codecs into MP4, but players would stay silent.
PLAYS_IN_MP4 = {"aac", "ac3", "alac", "eac3", "flac", "mp3", "opus"}
SILENCE = {"pcm_u8": b"\x80", "pcm_mulaw": b"\xff", "pcm_alaw": b"\xd5"}
ENCODED_RATE = 48000
# Seconds that re-encoded audio may drift from its timestamps before it is padded or cut.
DRIFT = 0.03
# Seconds of packets copied from before the start. Decoders need them to settle; players skip them.
RUN_UP = 0.05
LONGEST_SILENCE = 2  # seconds that are encoded. The rest of a longer gap is only a jump in the timestamps
# Seconds. An MP4 stores the time between packets in 31 bits, so across a longer gap the last one is repeated.
LONGEST_STEP = 3600


def drop_before(sounds: deque[Sound], time: float) -> None:
    while sounds and sounds[0].time + sounds[0].duration < time - RUN_UP:
        sounds.popleft()


class Soundtrack:
    """Copies audio packets where the container allows it, and re-encodes them otherwise."""

    def __init__(self, container: OutputContainer, source: av.AudioStream, sounds: deque[Sound], origin: float) -> None:
        self._container, self._sounds, self._origin = container, sounds, origin
        codec, kind = source.codec_context.codec.canonical_name, container.format.name
        self.copies = codec in (PLAYS_IN_MP4 if kind == "mp4" else container.supported_codecs)
        self._data = b""
        self._stamp: int | None = None  # of the last packet
        self._run_up = RUN_UP if kind in ("mp4", "mov") else 0.0
        self._written = 0 if not self.copies else -ENCODED_RATE  # in samples
        if self.copies:
            self._stream = container.add_stream_from_template(source, opaque=True)
            self._rate = source.cctx.rate
            # MOV has no times for PCM, only the count of its samples, so a gap has to be filled.
            self._silence = SILENCE.get(codec, b"\0") if kind == "mov" and codec.startswith("pcm_") else b""
            self._end = 0.0
            # MPEG-TS wraps AAC in headers of its own. FFmpeg strips them for MP4, but not for one in pieces.
            wrapped = codec == "aac" and not source.codec_context.extradata and kind in ("mp4", "mov")
            self._unwrap = av.BitStreamFilterContext("aac_adtstoasc", self._stream) if wrapped else None
        else:
            self._layout = "mono" if source.cctx.channels == 1 else "stereo"
            self._rate = ENCODED_RATE
            added = container.add_stream("libopus" if kind == "webm" else "aac", self._rate, layout=self._layout)
            assert isinstance(added, av.AudioStream)
            self._stream = added
            self._resampler = av.AudioResampler("fltp", self._layout, self._rate)
            self._heard: object = None

    def write_until(self, time: float) -> None:
        """Write the audio that starts before `time` on the frames' clock."""
        while self._sounds and self._sounds[0].time < time:
            sound = self._sounds.popleft()
            start = sound.time - self._origin
            if start + sound.duration > -self._run_up:
                (self._copy if self.copies else self._encode)(sound, start)

    def _copy(self, sound: Sound, start: float) -> None:
        if self._silence and self._stamp is not None:
            while start - self._end >= sound.duration > 0:
                self._put(self._silence * len(sound.data), self._end, sound.duration)
        self._put(sound.data, start, sound.duration)

    def _put(self, data: bytes, start: float, duration: float) -> None:
        packet: av.Packet[Any] = av.Packet(data)
        self._end = start + duration
        self._written = max(round(start * self._rate), self._written + 1)
        packet.pts = packet.dts = self._written
        packet.duration, packet.is_keyframe = round(duration * self._rate), True
        try:
            packets = self._unwrap.filter(packet) if self._unwrap else [packet]
        except av.FFmpegError:
            return  # a damaged packet
        for packet in packets:
            packet.stream, packet.time_base = self._stream, Fraction(1, self._rate)
            self._mux(packet)

    def _mux(self, packet: "av.Packet[Any]") -> None:
        data, stamp, duration = bytes(packet), packet.dts or 0, packet.duration
        while self._stamp is not None and (stamp - self._stamp) * packet.time_base > LONGEST_STEP:
            again: av.Packet[Any] = av.Packet(self._data)
            again.pts = again.dts = self._stamp = self._stamp + round(LONGEST_STEP / 2 / float(packet.time_base))
            again.stream, again.time_base, again.duration = self._stream, packet.time_base, duration
            again.is_keyframe = True
            self._container.mux(again)
        self._data, self._stamp = data, stamp
        self._container.mux(packet)

    def _encode(self, sound: Sound, start: float) -> None:
        for part in sound.decoded:
            if (heard := (part.format.name, part.layout.name, part.rate)) != self._heard:
                self._heard, self._resampler = heard, av.AudioResampler("fltp", self._layout, self._rate)
            for resampled in self._resampler.resample(part):
                samples = resampled.to_ndarray()
                lead = round(start * self._rate) - self._written
                start += samples.shape[1] / self._rate
                if self._written and abs(lead) < DRIFT * self._rate:
                    lead = 0
                if lead > 0:
                    silent = min(lead, LONGEST_SILENCE * self._rate)
                    self._send(np.zeros((len(samples), silent // 2), np.float32))
                    self._written += lead - silent
                    self._send(np.zeros((len(samples), silent - silent // 2), np.float32))
                self._send(samples[:, max(-lead, 0) :].astype(np.float32))

    def _send(self, samples: np.ndarray) -> None:
        if samples.size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
            frame.rate, frame.pts, frame.time_base = self._rate, self._written, Fraction(1, self._rate)
            self._written += samples.shape[1]
            for packet in self._stream.encode(frame):
                self._mux(packet)

    def close(self) -> None:
        if not self.copies:
            for packet in self._stream.encode(None):
                self._mux(packet)
