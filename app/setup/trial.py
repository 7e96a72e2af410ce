"""The tracker on a short stretch. Its objects are kept, so that a moved line is counted without tracking again."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

from isoline.pipeline import Chain, Counts, Frame, IsolineError, Picture, Pipeline, Source, Stream, TrackedObject
from isoline.pipeline.doubts import Headcount
from isoline.pipeline.units import Units
from isoline.sinks.overlay import Overlay, colour_of
from isoline.sinks.page import embedded, encoded, fitted

LONGEST_SIDE = 1280
MOST_PATHS, PATH_POINTS = 300, 60
_NO_PICTURE = Picture(np.zeros((2, 2), np.uint8))


@dataclass(frozen=True, eq=False)
class _Tracked(Source):
    kept: list[Frame]
    provides = (TrackedObject,)

    def frames(self, stream: Stream) -> Iterator[Frame]:
        return iter(self.kept)


class Trial:
    """Runs in a thread, once the trial `before` it has stopped."""

    def __init__(self, number: int, build: Callable[[], Pipeline], length: float, before: "Trial | None") -> None:
        self.number, self._length, self._stream = number, length, Stream()
        self._frames: list[Frame] = []
        self._jpegs: list[bytes] = []
        self._miscounted: Headcount | None = None
        self._overlay = Overlay(("outline", "label"))
        self.problem, self.done = "", False
        self._thread = threading.Thread(target=self._work, args=(build, before), name="isoline-trial", daemon=True)
        self._thread.start()

    def _work(self, build: Callable[[], Pipeline], before: "Trial | None") -> None:
        try:
            if before:
                before.stop(wait=True)
            if not self.problem:
                build().run(self._keep, stream=self._stream)
        except IsolineError as error:
            self.problem = str(error)
        finally:
            if not (self._frames or self.problem):
                self.problem = "no frame came through its stages"
            self.done = True

    def _keep(self, frame: Frame) -> None:
        if not self.problem:
            self._miscounted = frame.get(Headcount) or self._miscounted
            self._jpegs.append(encoded(fitted(Picture(self._overlay.draw(frame)).bgr, LONGEST_SIDE)))
            self._frames.append(
                Frame(frame.index, frame.time, _NO_PICTURE, frame.stream, frame.objects, view=frame.view)
            )

    def stop(self, wait: bool = False) -> None:
        if not self.done:
            self.problem = "another trial took its place"
            self._stream.stop()
        if wait:
            self._thread.join()

    def progress(self) -> dict[str, Any]:
        share = self._frames[-1].time / self._length if self._frames else None
        return {"number": self.number, "done": self.done, "problem": self.problem, "share": share}

    def picture(self, index: int) -> dict[str, Any]:
        return {"picture": embedded(self._jpegs[index]), "view": self._frames[index].view}

    def result(self, measuring: Chain) -> dict[str, Any]:
        """Once it is done: its times, its objects' paths, and what these stages count and measure."""
        speeds = []
        paths: dict[int, list[tuple[float, float]]] = {}
        for frame in Pipeline(_Tracked(self._frames), measuring):
            for found in frame.objects:
                paths.setdefault(found.id, []).append(found.centroid)
                if found.real and found.state == "moving":
                    speeds.append(found.real.speed)
        units = frame.get(Units)
        longest = sorted(paths.items(), key=lambda item: -len(item[1]))[:MOST_PATHS]
        return {
            "times": [self._stream.start + frame.time for frame in self._frames],
            "objects": len(paths),
            "seen": self._miscounted and self._miscounted.seen,
            "speed": [units.in_speed_unit(median(speeds)), units.speed_unit or f"{units.unit}/s"]
            if units and speeds
            else None,
            "paths": [[colour_of(key), [*path[:: 1 + len(path) // PATH_POINTS], path[-1]]] for key, path in longest],
            "counts": [[mark.name, mark.summary()] for mark in (frame.get(Counts) or Counts()).marks],
        }
