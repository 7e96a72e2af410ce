"""A whole file's objects, kept on disk, and the paths of a known number of animals through them."""

import math
import pickle
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.alignment import inverse
from isoline.pipeline import Frame, TrackedObject, View
from isoline.pipeline.doubts import Doubt
from isoline.stages.evidence.grid import Grid
from isoline.stages.identity.arranging import PARTED
from isoline.stages.identity.clumps import Clump, Form, groups_of
from isoline.stages.identity.headcount import SMALLEST, Travels, clearness
from isoline.stages.identity.seating import UNSEEN_CLUMP, Seated, Seating
from isoline.stages.identity.untangling import LEAST_SPREADS, Contact, Contacts, Looks, untangle

MOST_SAMPLES = 400  # frames from which the animals' usual shape and their number are judged
DOUBTFUL = 0.05  # the least chance of a swap that is listed
SETTING_OUT = 2.0  # sizes from its first place, by when it has shown which end is its head
SLIM = 0.3  # the slimness from which it has ends
PROBES = 8  # directions from an object's centroid in which its colour is taken
_PATH = np.dtype([("clump", "i2"), ("member", "i2"), ("place", "c8"), ("shape", "f4", 4)])


class Entry(NamedTuple):
    number: int  # the frame's index
    time: float
    view: View
    objects: Sequence[TrackedObject]
    groups: list[list[int]]
    colours: NDArray[np.float32]  # for each object: Y, U, V and Y's deviation

    @classmethod
    def of(cls, frame: Frame) -> "Entry":
        objects = [found for found in frame.objects if found.contours]
        return cls(frame.index, frame.time, frame.view, objects, groups_of(objects), _colours(objects, frame.get(Grid)))

    def looks(self, clumps: Sequence[Clump], seated: Sequence[Seated]) -> NDArray[np.float32]:
        """Of each animal that is seen whole and by itself; NaN for the others."""
        looks = np.full((len(seated), len(LEAST_SPREADS)), np.nan, np.float32)
        for sitter, (clump, member, _) in enumerate(seated):
            if member != PARTED and len(group := self.groups[clump]) == 1 and not clumps[clump].is_cut:
                form = clumps[clump].forms[0]
                looks[sitter] = math.log(form.area), form.slimness, *self.colours[group[0]].tolist()
        return looks

    def clumps(self) -> list[Clump]:
        return [Clump([self.objects[number] for number in group], self.view) for group in self.groups]


def _colours(objects: Sequence[TrackedObject], grid: Grid | None) -> NDArray[np.float32]:
    if grid is None or not objects:
        return np.zeros((len(objects), 4), np.float32)
    rings = [max((outer for outer, _ in found.contours), key=len) for found in objects]
    edges = np.array([ring[np.arange(PROBES) * len(ring) // PROBES] for ring in rings])
    centres = np.array([found.centroid for found in objects])[:, None]
    points = centres + np.concatenate([0.3 * (edges - centres), 0.6 * (edges - centres)], 1)
    to_grid = inverse(grid.to_source)
    x, y = np.rint(points @ to_grid[:, :2].T + to_grid[:, 2]).clip(0, np.subtract(grid.size, 1)).astype(int).T
    values = grid.planes[:, y, x].astype(np.float32)
    return np.asarray(np.vstack([values.mean(1), values[0].std(0)]).T)


class Survey:
    """Each frame's objects. Only where to find them is in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets = file, array("q")
        self.times, self.travels = array("d"), Travels()

    def add(self, frame: Frame) -> None:
        self.travels.add(frame.objects, forget=False)
        self.times.append(frame.time)
        self._offsets.append(self._file.tell())
        pickle.dump(Entry.of(frame), self._file, -1)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: int) -> Entry:
        self._file.seek(self._offsets[number])
        entry: Entry = pickle.load(self._file)  # from a file that has no name, which only this run wrote
        return entry

    def samples(self) -> dict[int, list[TrackedObject]]:
        """The ranked objects of frames all through it."""
        numbers = range(0, len(self), math.ceil(len(self) / MOST_SAMPLES))
        return {number: self.travels.ranked(self[number].objects) for number in numbers}


class Solution:
    """Where each animal is in each frame, and the moments at which that is in doubt.

    They are followed forwards and backwards from the clearest frame, and then named by their looks.
    """

    def __init__(
        self,
        survey: Survey,
        samples: dict[int, list[TrackedObject]],
        count: int,
        usual: Form,
        working: Callable[[], None],
    ) -> None:
        """`working` is called for each frame."""
        self._survey, self._count, self._usual = survey, count, usual
        self.paths = np.zeros((len(survey), count), _PATH)
        self._looks = np.full((len(survey), count, len(LEAST_SPREADS)), np.nan, np.float32)
        scores = np.pad(
            [clearness(objects, survey.travels.moved, count, usual) for objects in samples.values()], 2, "edge"
        )
        anchor = list(samples)[np.convolve(scores, (1, 1, 2, 1, 1), "valid").argmax()]
        own = [Form.of(found) for found in samples[anchor][:count] if found.area > SMALLEST * usual.area]
        contacts = [
            contact
            for numbers in (range(anchor, len(survey)), range(anchor, -1, -1))
            for contact in self._follow(numbers, own if len(own) == count else [], working)
        ]
        absent = np.flatnonzero(self.paths["clump"][anchor] == UNSEEN_CLUMP).tolist()
        contacts += [Contact(pair, anchor, anchor, anchor, 1.0) for pair in combinations(absent[:8], 2)]
        self.doubts = self._name(contacts)
        del self._looks
        self._bridge()

    def _follow(self, numbers: range, own: list[Form], working: Callable[[], None]) -> Iterator[Contact]:
        seating, contacts = Seating(self._count, self._usual, self._survey.travels.moved.__contains__), Contacts()
        for seat, form in zip(seating.seats, own, strict=False):
            seat.start_as(form)
        found: list[Contact] = []
        for step, number in enumerate(numbers):
            working()
            clumps = (entry := self._survey[number]).clumps()
            seated, margins = seating.update(clumps)
            found += contacts.add(step, margins if step else {})
            self.paths[number] = [(clump, member, form.place, form[1:]) for clump, member, form in seated]
            self._looks[number] = entry.looks(clumps, seated)
        for contact in (*found, *contacts.end()):
            # A contact is at the later of the two frames between which it happens.
            first, last, at = (max(numbers[step], numbers[step - 1]) for step in contact[1:4])
            yield Contact(contact.pair, min(first, last), max(first, last), at, contact.odds)

    def _name(self, contacts: list[Contact]) -> dict[int, list[Doubt]]:
        """Put each animal's path in one column, from left to right at the start. Gives the doubts by their ends."""
        naming = untangle(contacts, Looks(self._looks), self._count, len(self.paths))
        firsts = (self.paths["clump"] != UNSEEN_CLUMP).argmax(0)
        seats = np.argsort(self.paths["place"][firsts, np.arange(self._count)].real, kind="stable")  # of each animal
        doubts: dict[int, list[Doubt]] = {}
        done, times = 0, self._survey.times
        for contact, swapped, chance in zip(*naming, strict=True):
            animals = np.flatnonzero(np.isin(seats, contact.pair))
            if swapped:
                self.paths[done : contact.at], done = self.paths[done : contact.at][:, seats], contact.at
                seats[animals] = seats[animals[::-1]]
            if chance >= DOUBTFUL:
                ids = tuple((animals + 1).tolist())
                doubt = Doubt(times[max(contact.first - 1, 0)], times[contact.last], ids, round(chance, 2))
                doubts.setdefault(contact.last, []).append(doubt)
        self.paths[done:] = self.paths[done:][:, seats]
        return doubts

    def _bridge(self) -> None:
        """An animal goes straight from where it was lost to where it is found, and waits there at the ends."""
        times, (left, top, width, height) = np.array(self._survey.times), self._survey[0].view
        for path in self.paths.T:
            if len(seen := np.flatnonzero(path["clump"] != UNSEEN_CLUMP)):
                path["place"] = np.interp(times, times[seen], path["place"][seen])
                path["shape"] = path["shape"][seen[(np.searchsorted(seen, np.arange(len(path)), "right") - 1).clip(0)]]
            else:
                path["place"] = complex(left + width / 2, top + height / 2)

    def first_headings(self) -> Iterator[float | None]:
        """In degrees: the end of each one's axis that it first goes towards, however long it rests before."""
        for path in self.paths.T:
            (angles, areas, slimness, _), places = path["shape"].T, path["place"]
            gone = np.abs(places - places[0]) > SETTING_OUT * np.sqrt(areas)
            end = int(gone.argmax()) + 1 if gone.any() else len(path)
            axes = np.exp(1j * np.unwrap(angles[:end], period=np.pi))
            way = (np.diff(places[:end]) / axes[1:]).sum()
            known = slimness[0] > SLIM and abs(way.real) > max(abs(way.imag), SETTING_OUT * math.sqrt(areas[0]) / 4)
            yield round(float(np.angle(axes[0] * way.real, deg=True)) % 360, 1) if known else None

    def at(self, number: int) -> tuple[list[Seated], list[complex]]:
        """The animals in a frame, and their velocities."""
        seated = [Seated(c, m, Form(place, *shape.tolist())) for c, m, place, shape in self.paths[number].tolist()]
        first, last = max(number - 2, 0), min(number + 2, len(self.paths) - 1)
        span = self._survey.times[last] - self._survey.times[first]
        return seated, ((self.paths["place"][last] - self.paths["place"][first]) / (span or 1)).tolist()
