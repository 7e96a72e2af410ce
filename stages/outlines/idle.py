"""Putting back the frames that `skip_idle` passed over."""

from collections.abc import Iterator

from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.ahead import Samples
from isoline.stages.evidence.idle import Idle, retimed
from isoline.stages.outlines.records import Outlines


@stage(needs=[Outlines], provides=[Outlines])
def fill_idle(frames: Frames) -> Iterator[Frame]:
    """Give each frame that was passed over the evidence and outlines of the frame that it looks like."""
    before: Frame | None = None
    for frame in frames:
        if (idle := frame.get(Idle)) is None:
            yield (before := frame)
            continue
        if before and idle.passed:
            outlines = before[Outlines]
            found = tuple(one._replace(shift=0j, stirring=False, colours=None) for one in outlines.found)
            data = {kind: value for kind, value in before.data.items() if kind is not Samples}
            data[Outlines] = outlines._replace(found=found, cut=False, verdicts=None)
            yield from (retimed(one, one.time, data) for one in idle.passed)
        data = {kind: value for kind, value in frame.data.items() if kind is not Idle}
        yield (before := retimed(frame, idle.time, data))
