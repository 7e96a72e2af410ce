"""One connection, read by a thread of its own so that a stalled read never blocks a stop."""

import errno
import threading
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from time import monotonic
from typing import Any

import av

from isoline.pipeline import InputError, Stream
from isoline.stages.sources.decoding import Decoder
from isoline.stages.sources.endpoints import Endpoint

POLL = 0.05  # seconds between looks at whether the run was stopped
BACKLOG = 64 << 20  # bytes of packets that may wait for the decoder
# A recording arrives faster than it plays. The pace is taken after the burst that a server had in store.
BURST_SECONDS, PACE_SECONDS, HURRIED = 0.25, 0.75, 1.5
LONGEST_BURST = 60.0  # seconds of video
# These formats carry no times, and FFmpeg would assume 25 frames a second. Live, they are timed on arrival.
UNTIMED, UNTIMED_TICK = ("mpjpeg", "mjpeg", "jpeg_pipe"), 1e-3


class Receiver:
    """Opens an endpoint and queues its packets. Any wait ends as soon as the run is stopped."""

    def __init__(self, endpoint: Endpoint, stream: Stream, timeout: float, rate: Fraction | None) -> None:
        self.endpoint, self.stream, self.timeout, self.rate = endpoint, stream, timeout, rate
        self.decoder: Decoder | None = None
        self.failure: BaseException | None = None  # what ended it, unless that was a clean end
        self.ended = self.cut_off = False
        self._packets: deque[tuple[av.Packet[Any], float]] = deque()
        self._bytes = self._pictures = 0
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._receive, name="isoline-receive", daemon=True)
        self._thread.start()

    def _receive(self) -> None:
        container, began = None, monotonic()
        try:
            container = self.endpoint.open(self.timeout)
            self.decoder = decoder = Decoder(container, self.stream, self.rate)
            for packet in self.endpoint.packets(decoder, self.timeout):
                arrival = monotonic() - began
                with self._changed:
                    self._changed.wait_for(lambda: self._bytes < BACKLOG or self._closing)
                    if self._closing:
                        break
                    self._packets.append((packet, arrival))
                    self._bytes += packet.size
                    self._pictures += packet.stream is decoder.video
                    self._changed.notify_all()
        except (av.FFmpegError, OSError) as error:
            # A server that names no length ends a file by closing the connection, which FFmpeg calls an error.
            self.cut_off = not (container and error.errno == errno.EIO and (container.size or 0) <= 0)
            timed_out = self.decoder is None and self.endpoint.reopens and monotonic() - began >= self.timeout
            self.failure = InputError(
                f"{self.endpoint.name}: {self.endpoint.explain(TimeoutError() if timed_out else error)}"
            )
        except BaseException as error:
            self.failure = error
        with self._changed:
            self.ended = True
            self._changed.notify_all()
            # The decoder and the sinks still use the container's streams.
            self._changed.wait_for(lambda: self._closing)
        if container:
            container.close()

    def _wait(self, done: Callable[[], object], seconds: float = float("inf")) -> None:
        deadline = monotonic() + seconds
        with self._changed:
            while not (
                done() or self.ended or self._closing or self.stream.stopping.is_set() or monotonic() >= deadline
            ):
                self._changed.wait(POLL)

    def opened(self) -> Decoder | None:
        """Wait for the first packet. None if the run was stopped first."""
        self._wait(lambda: self._packets)
        if self.failure and not self._packets:
            raise self.failure
        return None if self.stream.stopping.is_set() else self.decoder

    def is_recording(self) -> bool:
        """Whether this is a finite file, whose every frame is wanted, rather than a live stream."""
        decoder = self.decoder
        assert decoder
        if decoder.container.format.name in ("mpjpeg", "hls", "dash"):  # a playlist's size and bursts say nothing
            return bool(decoder.container.duration)
        if decoder.container.duration or (decoder.container.size or 0) > 0:
            return True

        def seconds() -> float:
            return float(self._pictures / decoder.rate)

        def plainly() -> bool:
            return self._bytes >= BACKLOG or seconds() > LONGEST_BURST

        self._wait(plainly, BURST_SECONDS)
        burst = seconds()
        self._wait(plainly, PACE_SECONDS)
        return self.ended or plainly() or seconds() - burst > HURRIED * PACE_SECONDS

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """Packets until the connection ends or the run is stopped."""
        assert self.decoder
        untimed = self.stream.live and not self.rate and self.decoder.container.format.name in UNTIMED
        if untimed:
            self.decoder.unit = UNTIMED_TICK
        while True:
            self._wait(lambda: self._packets)
            with self._changed:
                if not self._packets or self._closing or self.stream.stopping.is_set():
                    return
                packet, arrival = self._packets.popleft()
                self._bytes -= packet.size
                self._changed.notify_all()
            if untimed and packet.stream is self.decoder.video:
                packet.pts = packet.dts = round(arrival / UNTIMED_TICK)
            yield packet

    def close(self) -> None:
        """Let go of the connection. A stalled read ends by its own time-out, and is not waited for."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(0.5)
