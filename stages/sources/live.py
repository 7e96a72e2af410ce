"""Cameras, network streams and pipes."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from time import monotonic
from time import time as unix_time

from isoline.pipeline import Frame, InputError, Picture, Source, Stream
from isoline.pipeline.stream import Gap, lasting
from isoline.pipeline.threads import prefetch
from isoline.stages.sources.depth import stretched
from isoline.stages.sources.endpoints import Endpoint
from isoline.stages.sources.receiver import POLL, Receiver
from isoline.stages.sources.recorded import Span, play
from isoline.stages.sources.upright import Upright

FIRST_RETRY, LONGEST_RETRY = 0.25, 8.0  # seconds between attempts to reconnect, doubling

log = logging.getLogger("isoline")


class _Newest:
    """Decodes in a thread, reconnecting as needed, and keeps only the latest frame."""

    def __init__(self, receiver: Receiver, span: Span) -> None:
        self.receiver, self.span, self.stream = receiver, span, receiver.stream
        self.upright = Upright(self.stream.source)
        self.index, self.time, self.arrived = 0, 0.0, 0.0  # the next frame's index; the last one's time and arrival
        self._slot: Frame | None = None
        self._end: BaseException | bool = False
        self._losses = 0  # that the sinks have yet to hear of
        self._changed = threading.Condition()

    def frames(self) -> Iterator[Frame]:
        worker = threading.Thread(target=self._work, name="isoline-decode", daemon=True)
        worker.start()
        try:
            while frame := self._take():
                yield frame
        finally:
            self.stream.stop()
            worker.join()

    def _take(self) -> Frame | None:
        while True:
            with self._changed:
                while not (self._slot or self._end or self._losses):
                    self._changed.wait(POLL)
                # The last frame before a loss comes first, and the first one after it waits.
                if not self._losses or (self._slot and self.stream.lost is not None):
                    frame, self._slot = self._slot, None
                    break
                self._losses = 0
            for tell in self.stream.on_loss:
                tell()
        if frame is None and isinstance(self._end, BaseException):
            raise self._end
        return frame

    def _work(self) -> None:
        end: BaseException | bool = True
        try:
            while self._follow() and self._reconnect():
                pass
            if self.stream.lost is not None:
                self.stream.gaps.append(Gap(self.time, round(self.time + monotonic() - self.arrived, 6)))
            if not self.index and not self.stream.stopping.is_set():
                raise InputError(f"{self.stream.source}: it sent no picture that can be decoded")
        except BaseException as error:
            end = error
        with self._changed:
            self._end = end
            self._changed.notify_all()

    def _follow(self) -> bool:
        """Decode one connection, and say whether to try another."""
        stream, decoder, offset = self.stream, self.receiver.decoder, None
        assert decoder
        damaged = decoder.damaged
        for time, picture in self.upright(stretched(decoder.frames(self.receiver.packets()), 0), decoder.pixel_aspect):
            now = monotonic()
            if offset is None:
                if time < self.span.start and not self.index:
                    continue
                # Joining between keyframes always costs some packets, so they are not damage.
                offset, damaged = (self.time + now - self.arrived if self.index else 0.0) - time, decoder.damaged
                decoder.start_sound(-offset)
                if self.index:
                    stream.gaps.append(Gap(self.time, round(time + offset, 6)))
                    log.warning("%s: back after %.1f s", stream.source, now - self.arrived)
                else:
                    stream.size, stream.rate = (picture.width, picture.height), decoder.rate
                    stream.audio = decoder.audio and lasting(decoder.audio)
            if time + offset >= self.span.end - self.span.start:
                return False
            stream.damaged += decoder.damaged - damaged
            damaged, self.time, self.arrived = decoder.damaged, round(time + offset, 6), now
            with self._changed:
                stream.lost, stream.epoch = None, unix_time() - self.time
                stream.began = stream.began or stream.time_of_day(0)
                stream.dropped += self._slot is not None
                frame = Frame(self.index, self.time, Picture(picture, tapped=decoder.tap.works), stream)
                self._slot = decoder.marked(frame)
                self._changed.notify_all()
            self.index += 1
        if self.receiver.cut_off and not self.receiver.endpoint.reopens:
            stream.damaged += 1
        return self.receiver.endpoint.reopens and self.index > 0

    def _reconnect(self) -> bool:
        lost, pause = self.receiver, FIRST_RETRY
        if not self.stream.stopping.is_set():
            log.warning("%s: lost; reconnecting", self.stream.source)
            with self._changed:
                self._losses += self.stream.lost is None
                self.stream.lost = self.time
                self._changed.notify_all()
        while not self.stream.stopping.wait(pause):
            self.receiver.close()
            self.receiver = Receiver(lost.endpoint, self.stream, lost.timeout, lost.rate)
            pause = min(2 * pause, LONGEST_RETRY)
            try:
                if self.receiver.opened():
                    return True
            except InputError:
                continue  # even a refused password may be a camera that is still starting
        return False


@dataclass(frozen=True)
class Live(Source):
    """An endpoint's newest frames or, if it turns out to be a recording, all of them."""

    endpoint: Endpoint
    span: Span
    timeout: float
    live: bool | None = None
    rate: Fraction | None = None  # of a stream without times

    def describe(self, stream: Stream) -> None:
        stream.source, stream.inputs = self.endpoint.name, self.endpoint.files()
        stream.live = self.live is not False  # until its pace says otherwise

    def frames(self, stream: Stream) -> Iterator[Frame]:
        receiver = stream.resources.enter_context(closing(Receiver(self.endpoint, stream, self.timeout, self.rate)))
        if (decoder := receiver.opened()) is None:
            return
        known = self.endpoint.live if self.live is None else self.live
        stream.live = not receiver.is_recording() if known is None else known
        if stream.live:
            newest = _Newest(receiver, self.span)
            stream.resources.callback(lambda: newest.receiver.close())
            yield from newest.frames()
            return
        yield from prefetch(play(decoder, receiver.packets(), self.span))
        stream.interrupted |= stream.stopping.is_set()
        stream.damaged += receiver.cut_off
