"""Exactly so many objects, in every frame."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from isoline.pipeline import Frame, Hidden, InputError, Stream, TrackedObject
from isoline.pipeline.doubts import Corrected, Doubt, Doubts, Headcount
from isoline.stages.identity.arranging import PARTED
from isoline.stages.identity.clumps import SMOOTH, Clump, Form, estimated
from isoline.stages.identity.headcount import contradiction, usual_form
from isoline.stages.identity.seating import UNSEEN_CLUMP, Seated
from isoline.stages.identity.survey import Solution, Survey
from isoline.stages.sources.second_pass import SecondPass

MOST_LISTED = 10  # doubts in messages; the log and the tables have them all

_log = logging.getLogger("isoline")


def as_objects(
    clumps: Sequence[Clump], seated: dict[int, Seated], velocities: Sequence[complex], usual: Form
) -> list[TrackedObject]:
    """`seated` is by the animal's number, from 0."""
    objects, sitters = {}, defaultdict[int, list[int]](list)
    for number, (clump, member, form) in seated.items():
        if clump == UNSEEN_CLUMP:
            objects[number] = estimated(number + 1, form, velocities[number])
            continue
        sitters[clump].append(number)
        if member != PARTED:
            found = (*clumps[clump].members, clumps[clump].whole)[member]
            objects[number] = found.replace(id=number + 1, heading=None, length=None, real=None)
    for clump, numbers in sitters.items():
        if not objects.keys() >= set(numbers):
            forms, label = [seated[number].form for number in numbers], clumps[clump].whole.label
            parts = clumps[clump].silhouette(usual.area / SMOOTH).parts(forms)
            for number, form, part in zip(numbers, forms, parts, strict=True):
                if number not in objects:
                    objects[number] = estimated(number + 1, form, velocities[number], part).replace(label=label)
    return [objects[number] for number in sorted(objects)]


def tell_count(stream: Stream, count: Headcount) -> None:
    _log.warning(
        "%s: it shows about %d objects, not %d. Check that number before you trust the ids.",
        stream.source,
        *count[::-1],
    )


def tell_doubt(doubt: Doubt) -> None:
    span = f"between {doubt.start:.2f} and {doubt.end:.2f} s ({doubt.chance:.0%})"
    _log.warning("Objects %s may have swapped %s.", " and ".join(map(str, doubt.ids)), span)


def over_the_whole(frames: Iterable[Frame], second: SecondPass, count: int) -> Iterator[Frame]:
    """Read all the frames, and then give them again from the second pass."""
    stream = second.stream
    with tempfile.TemporaryFile() as file:
        survey = Survey(file)

        def working() -> None:
            for listener in stream.on_survey:
                listener(survey.times[-1])

        for frame in frames:
            survey.add(frame)
            working()
        samples = survey.samples()
        if (usual := usual_form(list(samples.values()), count)) is None:
            raise InputError(f"{stream.source}: it was said to show {count} objects, but none was found")
        always: list[object] = [Hidden(), Corrected()]
        if (seen := contradiction(list(samples.values()), survey.travels.moved, count, usual)) is not None:
            always.append(headcount := Headcount(count, seen))
            tell_count(stream, headcount)
        solution = Solution(survey, samples, count, usual, working)
        del samples, frame
        doubts = sorted(chain(*solution.doubts.values()), key=lambda doubt: -doubt.chance)
        for doubt in sorted(doubts[:MOST_LISTED]):
            tell_doubt(doubt)
        if len(doubts) > MOST_LISTED:
            _log.warning("%d less likely swaps are in the log and the tables.", len(doubts) - MOST_LISTED)
        stopped = stream.stopping.is_set()  # then what has been read is still wanted
        for number in range(len(survey)):
            if stream.stopping.is_set() and not stopped:
                stream.interrupted = True
                return
            entry, (seated, velocities) = survey[number], solution.at(number)
            objects = as_objects(entry.clumps(), dict(enumerate(seated)), velocities, usual)
            if not number:
                objects = [
                    found.replace(heading=h) for found, h in zip(objects, solution.first_headings(), strict=True)
                ]
            frame = second.frame(entry.number, entry.time, entry.view).replace(objects=objects)
            yield frame.add(*always, Doubts(tuple(solution.doubts.get(number, ()))))
