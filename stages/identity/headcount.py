"""What the tracker's objects say about the animals: their usual shape, and how many there seem to be."""

import math
from collections.abc import Sequence

import numpy as np

from isoline.pipeline import TrackedObject
from isoline.stages.identity.clumps import Form

APART = 0.9  # the quantile of frames, by how evenly their area is shared, above which animals are taken to be apart
SMALLEST = 0.25  # of the usual area: no animal is smaller
MOST_FORMS = 60
PLAIN = 0.9  # the share of frames that must disagree with the count


class Travels:
    """Which of the tracker's ids have gone further than their own length."""

    def __init__(self) -> None:
        self.moved: set[int] = set()
        self._starts: dict[int, tuple[float, float]] = {}

    def add(self, objects: Sequence[TrackedObject], forget: bool) -> None:
        for found in objects:
            if math.dist(self._starts.setdefault(found.id, found.centroid), found.centroid) > max(found.box[2:]):
                self.moved.add(found.id)
        if forget:
            self._starts = {found.id: self._starts[found.id] for found in objects}
            self.moved &= self._starts.keys()

    def ranked(self, objects: Sequence[TrackedObject]) -> list[TrackedObject]:
        """The likeliest animals first."""
        return sorted(objects, key=lambda found: -found.area * (1 if found.id in self.moved else SMALLEST))


def usual_form(samples: Sequence[Sequence[TrackedObject]], count: int) -> Form | None:
    """`samples` are frames' objects, ranked."""
    if not (frames := [objects[:count] for objects in samples if objects]):
        return None
    evenness = [sum(one.area for one in some) ** 2 / (sum(one.area**2 for one in some) or 1) for some in frames]
    least = np.quantile(evenness, APART) - 0.25
    found = [one for some, even in zip(frames, evenness, strict=True) if even >= least for one in some]
    found.sort(key=lambda one: one.area)
    # The middle by area, in which scraps have little say.
    mass = np.cumsum([one.area for one in found])
    middle = int(np.searchsorted(mass, mass[-1] / 2))
    forms = [Form.of(one) for one in found[max(0, middle - MOST_FORMS // 2) : middle + MOST_FORMS // 2]]
    slimness, taper = np.median([(form.slimness, abs(form.taper)) for form in forms], 0).tolist()
    return Form(0j, 0.0, max(found[middle].area, 1.0), slimness, taper)


def clearness(objects: Sequence[TrackedObject], moved: set[int], count: int, usual: Form) -> float:
    """How plainly ranked objects show each animal by itself, and nothing else."""
    likeness = [math.exp(-(math.log(max(found.area, 1) / usual.area) ** 2)) for found in objects]
    likeness = [like if found.id in moved else like / 2 for like, found in zip(likeness, objects, strict=True)]
    return sum(likeness[:count]) - sum(likeness[count:]) / 4


def contradiction(samples: Sequence[Sequence[TrackedObject]], moved: set[int], count: int, usual: Form) -> int | None:
    """How many animals there seem to be, if that is plainly not `count`."""
    room = [sum(max(round(o.area / usual.area), o.area > SMALLEST * usual.area) for o in some) for some in samples]
    plain = [sum(o.id in moved and o.area > usual.area / 2 for o in some) for some in samples]
    if np.quantile(room, PLAIN) < count:
        return int(np.quantile(room, 0.75, method="higher"))
    return int(np.quantile(plain, 0.75, method="lower")) if np.median(plain) > count else None
