"""A live page in the browser."""

import atexit
import logging
import math
import threading
from collections import deque
from time import monotonic, sleep
from typing import Any, NamedTuple

import numpy as np

from isoline.pipeline import Counts, Frame, Picture, Pipeline, Sink, Stream, TrackedObject
from isoline.pipeline.errors import require
from isoline.pipeline.units import Units
from isoline.sinks.overlay import DEFAULT_STYLE, Overlay, Trails, colour_of
from isoline.sinks.page import asset, embedded, fitted, page
from isoline.sinks.serving import PageServer

LONGEST_SIDE = 1280
RATE_FRAMES = 30
# Seconds. A browser gives one server six connections, so no tab may keep one for long.
LONGEST_ANSWER = 0.25
LONGEST_FRAME = 5.0  # seconds for which playing shows one frame, as across a gap
SILENCE = 2.0  # seconds without a live frame that are worth a word
POLL = 0.1  # seconds between looks for a stop, which comes with no notice


class _Latest(NamedTuple):
    frame: Frame
    trails: Trails
    pictures: dict[str, str]  # by view, made when first asked for


def _views(frame: Frame) -> dict[str, Any]:
    """Data on a frame can be shown if it has a `view_name`, and a `view()` that gives a BGR or grey image."""
    if frame.stream.redacted:
        return {}
    return {value.view_name: value for value in frame.data.values() if hasattr(value, "view_name")}


def _speed(found: TrackedObject, units: Units | None) -> float | None:
    if units is None:
        return math.hypot(*found.velocity)
    return units.in_speed_unit(found.real.speed) if found.real else None


class _Show:
    """A run's newest frame. Viewers' own threads draw and encode it, so none can slow the pipeline."""

    def __init__(self, stream: Stream, overlay: Overlay, play: bool) -> None:
        self.stream, self.overlay, self.play = stream, overlay, play
        self.latest: _Latest | None = None
        self.ending = ""  # in words, once the run is over
        self.repeatable = self.repeat = False
        self.asked = -math.inf  # when a page last asked for news
        self._paused, self._steps, self._speed, self._due = False, 0, 1.0, 0.0
        self._arrivals: deque[float] = deque(maxlen=RATE_FRAMES)
        self._changed, self._drawing = threading.Condition(), threading.Lock()
        self._version = monotonic()  # of what is shown; it differs from those of earlier runs on this port

    @property
    def _paced(self) -> bool:
        return self.play and not self.stream.live

    def _announce(self) -> None:
        self._version = monotonic()
        self._changed.notify_all()

    def _await_turn(self, step: float) -> None:
        """Until someone watches, and the next frame is due, `step` seconds of the source after the last."""
        while not self.stream.stopping.is_set():
            now, due = monotonic(), self._due + min(step / self._speed, LONGEST_FRAME)
            if self._steps:
                self._steps -= 1
                return
            if self._paused or self.asked < 0:
                self._changed.wait(POLL)
                self._due = monotonic()
                self._arrivals.clear()
            elif now < due:
                self._changed.wait(min(due - now, POLL))
            else:
                self._due = max(due, now - POLL)  # after a stall it goes on, rather than racing to catch up
                return

    def put(self, frame: Frame) -> None:
        if self._paced:
            _ = frame.picture.planes  # a large file's are decoded again, and that is cheap only in order
        latest = _Latest(frame, self.overlay.remember(frame), {})
        with self._changed:
            if self._paced and self.latest:
                self._await_turn(frame.time - self.latest.frame.time)
            elif self._paced:
                self._due = monotonic()
            self.latest = latest
            self._arrivals.append(monotonic())
            self._announce()

    def end(self, words: str) -> None:
        with self._changed:
            self.ending = words
            self._announce()

    def control(self, order: dict[str, Any]) -> dict[str, Any]:
        speed = float(order.get("speed", self._speed))
        require(speed > 0, "a speed is above 0")
        with self._changed:
            self._paused, self._speed = bool(order.get("paused", self._paused)), speed
            self._steps += bool(order.get("step"))
            self.repeat |= self.repeatable and bool(order.get("again"))
            self._announce()
        return {}

    def _picture(self, latest: _Latest, view: str) -> str:
        with self._drawing:
            if view not in latest.pictures:
                shown = _views(latest.frame).get(view)
                image = shown.view() if shown else Picture(self.overlay.render(latest.frame, latest.trails)).bgr
                latest.pictures[view] = embedded(fitted(np.asarray(image), LONGEST_SIDE))
            return latest.pictures[view]

    def _trouble(self, silence: float) -> str:
        stream = self.stream
        if stream.lost is not None and not self.ending:
            return f"The camera is lost, and isoline is reconnecting. This picture is {silence:.0f} s old."
        if stream.live and not self.ending and silence > max(SILENCE, 3 / float(stream.rate)):
            return f"No picture has come for {silence:.0f} s. This is the last one."
        return ""

    def status(self, question: dict[str, Any]) -> dict[str, Any]:
        """What to show, with the picture unless the page has it: `after` is the version that it has."""
        with self._changed:
            self.asked = monotonic()
            is_new = self._changed.wait_for(lambda: question.get("after") != repr(self._version), LONGEST_ANSWER)
            latest, arrivals, now = self.latest, list(self._arrivals), monotonic()
            status = {
                "version": repr(self._version),
                "source": self.stream.source,
                "ending": self.ending,
                "stays": self.play,
                "repeatable": self.repeatable,
                "paced": self._paced,
                "live": self.stream.live,
                "paused": self._paused,
                "speed": self._speed,
            }
        if latest is None:
            return status
        frame, views = latest.frame, sorted(_views(latest.frame))
        units = frame.get(Units)
        view = question["view"] if question.get("view") in views else "objects"
        return status | {
            "frame": frame.index,
            "time": frame.time,
            "duration": self.stream.duration,
            "size": frame.picture.size,
            "rate": (len(arrivals) - 1) / max(now - arrivals[0], 1e-3) if arrivals else 0,
            "dropped": self.stream.dropped,
            "trouble": self._trouble(now - arrivals[-1] if arrivals else 0),
            "outages": [len(self.stream.gaps), sum(gap.end - gap.start for gap in self.stream.gaps)],
            "view": view,
            "views": ["objects", *views],
            "picture": self._picture(latest, view) if is_new else None,
            "counts": [[mark.name, mark.summary()] for mark in (frame.get(Counts) or Counts()).marks],
            "unit": units.speed_unit or f"{units.unit}/s" if units else "px/s",
            "objects": [[o.id, colour_of(o.id), o.label, o.state, o.area, _speed(o, units)] for o in frame.objects],
        }


class Preview(Sink):
    """Serves the annotated stream to this computer only, at `url`. Port 0 takes any free one.

    With `play`, a file waits for its first viewer, goes in real time and can be paused, and the page outlasts the run:
    call `stay` or `stop` after it.
    """

    _server: PageServer | None = None

    def __init__(self, port: int = 0, *, style: str | tuple[str, ...] = DEFAULT_STYLE, play: bool = False) -> None:
        self.port, self.style, self.play = port, style, play
        self.url = ""

    def prepare(self, stream: Stream) -> None:
        self._show = _Show(stream, Overlay(self.style), self.play)
        stream.resources.callback(self._finish)
        if self._server is None:
            routes = {
                "GET status": lambda question: self._show.status(question),
                "POST control": lambda order: self._show.control(order),
            }
            # Only on a port that was chosen can a later run take the page up again.
            html = page("isoline", asset("preview.html"), asset("preview.js"), {"returns": bool(self.port)})
            self._server = PageServer(self.port, html, routes)
            self.url = self._server.url
            logging.getLogger("isoline").warning("Preview at %s", self.url)
            if self.play and not stream.live:
                logging.getLogger("isoline").warning("It plays once that page is open.")
            atexit.register(self.stop)

    def write(self, frame: Frame) -> None:
        self._show.put(frame)

    def close(self, complete: bool) -> None:
        self._show.end("The run has ended." if complete else "The run has ended, without all of its input.")
        self._finish()

    def _finish(self) -> None:
        if not (self.play and self._show.ending):
            self.stop()

    def stay(self, pipeline: Pipeline | None = None) -> None:
        """After a run with `play`, keep the page up until Ctrl-C or `stop`. It can play `pipeline` again."""
        try:
            inputs = self._show.stream.inputs  # none, or a pipe, cannot be read again
            is_kept = bool(pipeline and inputs) and all(path.is_file() or path.is_dir() for path in inputs)
            while self._server:
                self._show.repeatable = is_kept
                if pipeline and self._show.repeat:
                    pipeline.run(self, show=False)
                sleep(POLL)
        finally:
            self.stop()

    def stop(self) -> None:
        """Take the page down."""
        server, self._server = self._server, None
        if server:
            atexit.unregister(self.stop)
            self._show.play = False
            self._show.end(self._show.ending or "The run has ended.")
            if monotonic() - self._show.asked < 1:
                sleep(LONGEST_ANSWER)  # so that open pages hear of it
            server.stop()
