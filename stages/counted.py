"""The stage for a known number of objects. It loads the compiler only when it runs."""

import logging
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain

from isoline.pipeline import Chain, Doubts, Frame, Frames, Hidden, Stream, TrackedObject
from isoline.pipeline.compose import StageLike, as_chain
from isoline.pipeline.errors import require
from isoline.pipeline.links import Link, check_order, in_order
from isoline.pipeline.log import Replayed
from isoline.stages.measures.counting import recount
from isoline.stages.measures.real import remeasure
from isoline.stages.sources.second_pass import SecondPass

MOST_OBJECTS = 500


def exactly(count: int, tracker: StageLike | None = None, *, causal: bool = False) -> Chain:
    """Give each frame exactly `count` objects, with ids from 1, made of those that a tracker finds.

    A file is read to its end first, and its pictures are then fetched by running the stages before this one again.
    Pass the `tracker` here, rather than putting it before, to spare it that second run. On live input, or if `causal`,
    frames come at once.
    """
    whole = isinstance(count, int) and not isinstance(count, bool)
    require(whole and 1 <= count <= MOST_OBJECTS, f"objects is a whole number from 1 to {MOST_OBJECTS}, not {count!r}")
    inner = Chain() if tracker is None else as_chain(tracker)
    check_order(inner.links, unknown=True)
    link = Link(
        "exactly",
        partial(_exactly, count, inner, causal or bool(inner.settings.get("causal"))),
        needs=() if inner.links else (TrackedObject,),
        provides=(TrackedObject, Hidden, Doubts),
        prepare=partial(_prepare, inner),
        branches=(inner.links,) if inner.links else (),
        check=in_order,
        trusted=all(link.trusted for link in inner.links),
    )
    return Chain((link,), {**inner.settings, "objects": count}) | remeasure | recount


def _prepare(tracker: Chain, stream: Stream) -> None:
    tracker.prepare(stream)
    if stream.live:
        from isoline.stages.identity.live_census import rehearse

        rehearse()


def _exactly(count: int, tracker: Chain, causal: bool, frames: Frames) -> Iterator[Frame]:
    from isoline.stages.identity.census import over_the_whole
    from isoline.stages.identity.live_census import from_the_past

    tracked = reduce(Frames.then, tracker.links, frames)
    try:
        if (first := next(tracked, None)) is None:
            return
        if not tracker.links and Replayed in first and first[Replayed].objects == count:
            # The settings that made a log may replay it too, and the user's corrections go by its ids.
            yield from chain([first], tracked)
            return
        if not (causal or first.stream.live) and (causal := frames.look_ahead() is None):
            logging.getLogger("isoline").warning("This input can be read only once, so ids come from the past alone.")
        if causal or first.stream.live:
            yield from from_the_past(chain([first], tracked), count)
        else:
            yield from over_the_whole(chain([first], tracked), SecondPass(frames, first), count)
    finally:
        tracked.close()
