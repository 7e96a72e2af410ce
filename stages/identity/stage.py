"""The identity stage."""

from collections import deque
from collections.abc import Iterator

from isoline.pipeline import Frame, Frames, Hidden, TrackedObject, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.links import in_order
from isoline.stages.evidence.pace import Pace
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.paths import Paths
from isoline.stages.identity.report import Report
from isoline.stages.options import default
from isoline.stages.outlines.records import Outlines

MOST_HELD = 96  # frames, which bounds the memory
MOST_AFTER_STOP = 24  # frames that are still handed on once the user has stopped the run, so that it ends promptly


def _answerable(frame: Frame, before: Frame | None) -> str | None:
    verdicts = frame[Outlines].verdicts
    if verdicts and verdicts.index != frame.index:
        return f"frames one at a time within the feedback loop, but frame {frame.index} was held back"
    return in_order(frame, before)


@stage(needs=[Outlines], provides=[TrackedObject, Hidden], role="closes loop", check=_answerable)
def identify(
    frames: Frames, *, causal: bool = False, remember: float = default("remember"), parameters: Parameters | None = None
) -> Iterator[Frame]:
    """Turn outlines into objects with ids. One that rests for `remember` seconds becomes background.

    A file's frames come a few seconds late, so that what follows can revise them; live and `causal` ones come at once.
    """
    parameters = parameters or Parameters()
    paths, report, pace = Paths(parameters, remember), Report(), Pace()
    held: deque[tuple[Frame, Moment, float]] = deque()

    def oldest(now: Moment) -> Frame:
        frame, at, scale = held.popleft()
        paths.name(now, at.number)
        found = sorted(
            report.objects(paths.open, at, at is now, scale if at.number else pace.scale, frame[Outlines].discover),
            key=lambda one: one.id,
        )
        paths.forget(at.number, now)
        hidden = Hidden(tuple(one for one in found if not one.contours))
        return frame.replace(objects=[one for one in found if one.contours]).add(hidden)

    for number, frame in enumerate(frames):
        left, top, width, height = frame.view
        now = Moment(number, pace.tick(frame.time), pace.step, BoxXYWH(left - 0.5, top - 0.5, width, height))
        paths.update(frame[Outlines], now, frame.time)
        delay = 0 if causal or frame.stream.live else parameters.delay
        held.append((frame.lightened() if delay else frame, now, pace.scale))
        if now.time - held[0][1].time < delay and len(held) <= MOST_HELD:
            paths.name(now, -1)
        while held and (now.time - held[0][1].time >= delay or len(held) > MOST_HELD):
            yield oldest(now)
    while len(held) > MOST_AFTER_STOP and held[0][0].stream.interrupted:
        held.pop()
    while held:
        yield oldest(now)
