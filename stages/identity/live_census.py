"""A known number of objects from the past alone, with one frame out for each that comes in."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.parting import fit_bodies
from isoline.pipeline import Frame, Hidden, Stream, TrackedObject, View
from isoline.pipeline.doubts import Corrected, Doubt, Doubts, Headcount
from isoline.stages.identity.arranging import NEAR
from isoline.stages.identity.census import as_objects, tell_count, tell_doubt
from isoline.stages.identity.clumps import Clump, Form, estimated, groups_of
from isoline.stages.identity.headcount import Travels, contradiction, usual_form
from isoline.stages.identity.seating import Seating
from isoline.stages.identity.survey import DOUBTFUL, Entry
from isoline.stages.identity.untangling import CHUNK, Contact, Contacts, Looks, untangle

SAMPLING, SAMPLES = 8, 100  # the animals' shape and number are judged from one frame in so many, and so many of those
MEMORY = 25 * CHUNK  # frames of looks by which a contact is judged again, as more of what followed it is seen
MOST_CONTACTS = 40  # that are kept open to that


class _Names:
    """Which animal each seat holds. A swap is put right once the animals' looks have shown it."""

    def __init__(self, count: int) -> None:
        self.animals, self._settled = list(range(count)), list(range(count))
        self._looks: deque[NDArray[np.float32]] = deque(maxlen=MEMORY)
        self._contacts: list[Contact] = []

    def add(self, number: int, looks: NDArray[np.float32], contacts: list[Contact]) -> None:
        self._looks.append(looks)
        self._contacts += contacts
        if not self._contacts or number % (CHUNK // 2):
            return
        origin, count = number + 1 - len(self._looks), len(looks)
        recent = [contact._replace(at=max(contact.at - origin, 0)) for contact in self._contacts]
        naming = untangle(recent, Looks(np.array(self._looks)), count, len(self._looks))
        self.animals, self._contacts = list(self._settled), []
        for place, (contact, swapped) in enumerate(zip(naming.contacts, naming.swapped, strict=True)):
            a, b = contact.pair
            if swapped:
                self.animals[a], self.animals[b] = self.animals[b], self.animals[a]
            # One is settled while there is still enough from before it to judge by.
            if (origin and contact.at < MEMORY / 2) or len(recent) - place > MOST_CONTACTS:
                self._settled = list(self.animals)
                for old, row in enumerate(self._looks) if swapped else ():
                    if old < contact.at:
                        row[[a, b]] = row[[b, a]]
            else:
                self._contacts.append(contact._replace(at=contact.at + origin))


class _Census:
    def __init__(self, count: int) -> None:
        self._count, self._names = count, _Names(count)
        self._travels, self._contacts = Travels(), Contacts()
        self._samples: deque[list[TrackedObject]] = deque(maxlen=SAMPLES)
        self._spans: dict[tuple[int, int], tuple[float, float]] = {}  # of the open contacts, in seconds
        self._seating: Seating | None = None
        self._told, self._time = False, 0.0

    def _sample(self, objects: Iterable[TrackedObject]) -> None:
        self._samples.append(self._travels.ranked(list(objects)))
        if usual := usual_form(self._samples, self._count):
            self._seating = self._seating or Seating(self._count, usual, self._travels.moved.__contains__)
            self._seating.expect(usual)

    def judge_count(self, stream: Stream) -> None:
        if self._seating and not self._told:
            seen = contradiction(self._samples, self._travels.moved, self._count, self._seating.usual)
            if seen is not None:
                tell_count(stream, Headcount(self._count, seen))
                self._told = True

    def _doubts(self, over: list[Contact]) -> Iterator[Doubt]:
        for contact in over:
            span, chance = self._spans.pop(contact.pair), min(contact.odds / (1 + contact.odds), 0.5)
            if chance >= DOUBTFUL:
                ids = sorted(self._names.animals[seat] + 1 for seat in contact.pair)
                tell_doubt(doubt := Doubt(*span, tuple(ids), round(chance, 2)))
                yield doubt

    def onto(self, number: int, frame: Frame) -> Frame:
        entry, before, self._time = Entry.of(frame), self._time, frame.time
        self._travels.add(entry.objects, forget=not number % 1024)
        if not number % SAMPLING or (entry.objects and not self._seating):
            self._sample(entry.objects)
        if number and not number % (SAMPLING * SAMPLES):
            self.judge_count(frame.stream)
        if not (seating := self._seating):
            return frame.replace(objects=()).add(Hidden(), Corrected(), Doubts())
        seated, margins = seating.update(clumps := entry.clumps())
        for pair in margins:
            self._spans[pair] = self._spans.get(pair, (before,))[0], frame.time
        self._names.add(number, entry.looks(clumps, seated), over := self._contacts.add(number, margins))
        placed, velocities = {}, [0j] * self._count
        for animal, seat, at in zip(self._names.animals, seating.seats, seated, strict=True):
            if seat.placed:
                placed[animal], velocities[animal] = at, 0j if seat.unseen else seat.step / (frame.time - before or 1)
        objects = as_objects(clumps, placed, velocities, seating.usual)
        return frame.replace(objects=objects).add(Hidden(), Corrected(), Doubts(tuple(self._doubts(over))))


def from_the_past(frames: Iterable[Frame], count: int) -> Iterator[Frame]:
    """An animal appears once it has first been seen."""
    census = _Census(count)
    for number, frame in enumerate(frames):
        yield census.onto(number, frame)
    census.judge_count(frame.stream)


def rehearse() -> None:
    """Load the kernels before a camera opens, rather than when two animals first touch."""
    forms = [Form(complex(20, y), 0.0, 100.0, 1.0, 0.0) for y in (20, 26)]
    objects = [estimated(key, form, 0j) for key, form in enumerate(forms)]
    silhouette = Clump([objects[n] for n in groups_of(objects)[0]], View(0, 0, 64, 64)).silhouette(1.0)
    fit_bodies(silhouette.cover, *silhouette.poses(forms), NEAR, silhouette.cover.copy())
    list(silhouette.parts(forms))
