"""Sharing a long file among cores that would otherwise idle."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from isoline.batch.plan import Task
from isoline.jobs import STAGES, build_pipeline
from isoline.pipeline import Chain, Frame, IsolineError, Pipeline, Stream, TrackedObject
from isoline.sinks import ContourLog
from isoline.stages.sources.recorded import VideoFile
from isoline.stages.sources.stitching import Part, Stitched, parts_of, until_seam

FEWEST_FRAMES = 3000  # in a part. Starting one costs about as much as 600, and a run fills two cores already
# These need the tracker's own records, or the whole file at once.
NOT_IN_PARTS = *STAGES, "redact", "objects"


class Tracked(NamedTuple):
    log: Path
    end: float  # the time in the source of its last frame
    pace: float


def _halves(pipeline: Pipeline) -> tuple[Chain, Chain]:
    """The stages that track, and those after."""
    links = pipeline.chain.links
    after = 1 + next(place for place, link in enumerate(links) if TrackedObject in (link.provides or ()))
    return Chain(links[:after]), Chain(links[after:], pipeline.chain.settings)


def _split(task: Task, most: int) -> list[Part]:
    file = build_pipeline(task.source, task.settings).source
    if not isinstance(file, VideoFile) or not (file.seeks() and (length := file.length())):
        return []
    with (stream := Stream(task.shown)).resources:
        next(file.frames(stream))
    number = min(most, int((min(length, file.span.end) - file.span.start) * stream.rate / FEWEST_FRAMES))
    return parts_of(file.span, length, float(stream.rate), number) if number > 1 else []


def shares(tasks: Sequence[Task], cores: int) -> dict[Task, list[Part]]:
    """The parts of each file that is well over one core's share of the work."""
    total, result = sum(task.size for task in tasks) or 1, {}
    for task in tasks:
        most = round(cores * task.size / total)
        if most > 1 and not any(getattr(task.settings, name, None) for name in NOT_IN_PARTS):
            with suppress(IsolineError):  # which its own attempt will report
                result[task] = _split(task, most)
    return result


def track_part(task: Task, part: Part) -> Tracked | None:
    """In a worker. None if it failed."""
    end = 0.0

    def note(frame: Frame) -> None:
        nonlocal end
        end = frame.stream.start + frame.time

    try:
        task.scratch.mkdir(exist_ok=True)
        log, whole = Path(tempfile.mkdtemp(dir=task.scratch), "part.jsonl"), build_pipeline(task.source, task.settings)
        assert isinstance(whole.source, VideoFile)
        span = replace(part.span(), end=min(part.span().end, whole.source.span.end))
        (Pipeline(replace(whole.source, span=span), _halves(whole)[0]) | until_seam(part)).run(ContourLog(log), note)
    except (IsolineError, OSError):
        return None
    return Tracked(log, end, part.pace)


def rejoined(whole: Pipeline, parts: Sequence[Tracked]) -> Pipeline:
    """The same pipeline, with what the parts have tracked in place of its tracking."""
    assert isinstance(whole.source, VideoFile)
    logs, ends, paces = zip(*parts, strict=True)
    return Pipeline(Stitched(whole.source, logs, ends, paces[0]), _halves(whole)[1])
