"""Stages that put a detector's boxes on frames: from a function, or from a file."""

import os
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isoline.pipeline import Chain, Frame, Frames, InputError, Stream, stage
from isoline.pipeline.errors import require
from isoline.pipeline.picture import Pixels
from isoline.stages.outlines.box_files import read_boxes
from isoline.stages.outlines.hints import Hints

Detector = Callable[[Pixels], Any]


def _from_supervision(found: Any) -> Hints:
    corners, extras = np.asarray(found.xyxy, float) - 0.5, dict(found.data)
    names = extras.pop("class_name", found.class_id)
    extras |= {} if found.class_id is None else {"class_id": found.class_id}
    data = [{key: np.asarray(column[i]).tolist() for key, column in extras.items()} for i in range(len(corners))]
    boxes, masks = (
        (np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]), ()) if found.mask is None else ((), found.mask)
    )
    return Hints(boxes, masks, found.confidence, names, data)


def _hints(detector: Detector, frame: Frame) -> Hints:
    found = detector(frame.image)
    if hasattr(found, "xyxy"):
        found = _from_supervision(found)
    elif not isinstance(found, Hints):
        rows = np.array([] if found is None else found, float)
        require(
            not rows.size or rows.shape[1:] in ((4,), (5,)),
            "a detector's rows are x, y, width, height and maybe a score",
        )
        found = Hints(rows[:, :4], scores=rows[:, 4] if rows.shape[1] == 5 else None) if rows.size else Hints()
    boxes = np.array(found.boxes, float).reshape(-1, 4)
    boxes = np.hstack([frame.to_source(boxes[:, :2]), np.maximum(boxes[:, 2:], 1e-3) * frame.pixel_size])
    hints: Hints = found._replace(boxes=boxes, complete=True)
    hints.check()
    return hints


def _beside(detector: Detector, every: int, frames: Iterator[Frame]) -> Iterator[Frame]:
    """Run it in a thread, on the newest frame when it is free, and put its boxes on whichever has come by then."""
    jobs: queue.SimpleQueue[tuple[Frame, Future[Hints]] | None] = queue.SimpleQueue()

    def work() -> None:
        while job := jobs.get():
            try:
                job[1].set_result(_hints(detector, job[0]))
            except BaseException as error:
                job[1].set_exception(error)

    worker = threading.Thread(target=work, name="isoline-detector", daemon=True)
    worker.start()
    running: Future[Hints] | None = None
    shown = -every
    try:
        for number, frame in enumerate(frames):
            result = frame
            if running and running.done():
                result, running = frame.add(running.result()._replace(late=number - shown)), None
            if running is None and number - shown >= every:
                running, shown = Future(), number
                jobs.put((frame, running))
            yield result
    finally:
        jobs.put(None)
        worker.join()  # a model that is still running as the interpreter exits can crash it


def _announce(stream: Stream) -> None:
    stream.has_detector = True


@stage(provides=[Hints], prepare=_announce)
def run_detector(frames: Frames, detector: Detector, *, every: int = 1) -> Iterator[Frame]:
    """Show a detector one frame in `every`. Its finds are then the objects, and are followed in between.

    It takes a BGR image, and returns `supervision.Detections`, `Hints`, or rows of x, y, width, height and maybe a
    score, in that image's pixels. On live input it runs beside the stream, as often as it can up to that.
    """
    require(isinstance(every, int) and every >= 1, f"every is a whole number of frames, not {every!r}")
    for number, frame in enumerate(frames):
        if frame.stream.live:
            yield from _beside(detector, every, (one for group in ([frame], frames) for one in group))
            return
        yield frame if number % every or frame.stream.sampling else frame.add(_hints(detector, frame))


@stage(provides=[Hints])
def _read_detections(frames: Frames, path: Path) -> Iterator[Frame]:
    boxes = None
    for frame in frames:
        stream = frame.stream
        if stream.sampling:
            yield frame
            continue
        if boxes is None:
            boxes = read_boxes(path)
            if not boxes.are_in(stream.size):
                raise InputError("{}: most of its boxes lie outside the {}x{} picture".format(path, *stream.size))
        hints = boxes.at(frame.index + round(stream.start * stream.rate))
        yield frame if hints is None else frame.add(hints)


def _protect(path: Path, stream: Stream) -> None:
    require(path.exists(), f"{path}: no such file")
    stream.inputs.append(path)
    _announce(stream)


def read_detections(path: str | os.PathLike[str]) -> Chain:
    """Take the objects from a detector's file: MOTChallenge text, or COCO JSON. Its frames are those of the source."""
    (link,) = _read_detections(Path(path)).links
    link = replace(link, name="read_detections", prepare=partial(_protect, Path(path)))
    return Chain((link,), {"detections": os.fspath(path)})
