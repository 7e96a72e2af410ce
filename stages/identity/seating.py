"""Keeping a known number of animals seated on the clumps, a frame at a time.

Costs and gains are in nats, a size is the square root of an area, and time goes by frames.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.assignment import best_pairs
from isoline.numerics.parting import Doubles, fit_bodies
from isoline.stages.identity.clumps import Clump, Form, Silhouette

# Which clump?
GAIN = 10.0  # for explaining one body's area
SCRAP = 3.5  # less that for a clump of its own, so that a small one is worth nothing
CROWDING = 0.7, 1.0, 0.04  # in another's clump: the share of the gain, a cost, and more for each frame without room
UNSEEN = 3.0  # for a frame in which it is nowhere
STILLNESS = 4.0  # against a clump that has never moved, which may be a mark that something left
NEGLECT = 0.3, 9.0  # for each frame in which a clump goes unexplained while an animal lacks a place; and at most
CONTENT = 3.5  # the gain under which it lacks one
FURTHEST = 12.0  # the most that any leap costs
# Where?
LEAST_SPREAD = 0.15  # sizes by which it may miss its expected place
MOMENTUM = 0.8  # the share of its step that it is expected to repeat
AGILITY = 0.5, 0.8  # the share of a change of step that is believed: of a fitted body, and of an outline
LOYALTY = 1.5  # for the outline that the tracker takes to be the same
TURNING = 3.0, 4.0  # for a slim body turning across its axis, and for a tapered one turning about
TAPERED = 0.45  # the taper from which a body's two ends are plainly different
# Which part of the clump?
ALIKE = 0.25  # the log ratio within which an outline has a body's area and slimness
PLAIN = 1.0  # the cost below which such an outline is taken as it is
AGREEMENT = 0.15  # sizes from a fitted body, within which it is taken too
PIXELS = 60  # that a body takes up in the silhouette to which it is fitted
NEAR, FAR = (
    np.full(4, 0.6),
    np.repeat([2.0, 1.5, 1.0, 0.6], [3, 2, 2, 3]),
)  # the steps of a fit, from a good start or not
SNUG = 0.05  # of each body's area: with no more disagreement, no other start is tried
MISFIT = 14.0  # for one body's area on which the bodies and the clump disagree
BARE = 0.3  # of a body's area: with so much left uncovered, another arrangement is tried
MOST_MOVES = 16, 3  # times a frame: while they have yet to be spread over the clump, and later
LEARNING = 30  # frames over which an animal's own shape is averaged
CERTAIN = 12.0  # a margin against a swap, beyond which none is considered

UNSEEN_CLUMP = PARTED = -1


def _turning(first: Form, second: Form) -> float:
    turn = second.angle - first.angle
    across = min(first.slimness, second.slimness, 1) * math.sin(turn) ** 2
    return TURNING[0] * across + TURNING[1] * min(max(0, -first.taper * second.taper * math.cos(turn)) / TAPERED**2, 1)


class Seat:
    """One animal, for as long as it is followed rightly."""

    def __init__(self, usual: Form) -> None:
        self.form, self.placed = usual._replace(taper=abs(usual.taper)), False
        self.step, self.miss = 0j, 0.0  # its last one, and by how much it usually misses the expected one
        self.unseen = self.crowded = self.frames = 0
        self.expected, self.spread = 0j, math.inf
        self.key = 0  # the tracker's id for it, when it last had one to itself

    def start_as(self, form: Form) -> None:
        self.form, self.placed = form, True

    def predict(self) -> None:
        spread = max(LEAST_SPREAD * math.sqrt(self.form.area), 1.5 * self.miss) + abs(self.step) / 3
        self.expected = self.form.place + MOMENTUM * self.step
        self.spread = spread * (1 + self.unseen) ** 0.7 if self.placed else math.inf

    def cost(self, form: Form) -> float:
        """Of being that outline or body now."""
        if not self.placed:
            return 0.0
        leap = 2 * math.log1p((abs(form.place - self.expected) / self.spread) ** 2)
        return leap + _turning(self.form, form) / (1 + self.unseen)

    def unlikeness(self, form: Form) -> float:
        return max(abs(math.log(form.area / self.form.area)), abs(form.slimness - self.form.slimness) / 2)

    def move(self, form: Form, own_outline: bool, learn: bool, usual: Form) -> None:
        own = self.form
        if self.placed and not self.unseen:
            self.miss += (min(abs(form.place - self.expected), 3 * self.spread) - self.miss) / LEARNING
            self.step += (form.place - own.place - self.step) * AGILITY[own_outline]
        # Its wider end stays in front, and where that says little it turns the shorter way.
        if math.cos(form.angle - own.angle) * self.placed + 2.5 * own.taper * form.taper / TAPERED**2 < 0:
            form = form._replace(angle=form.angle + math.pi, taper=-form.taper)
        self.frames += learn
        # One that looks quite different is more likely joined by another, or half hidden, than changed.
        odd = self.unlikeness(form) > 1.5 * ALIKE and abs(math.log(form.area / usual.area)) > abs(
            math.log(own.area / usual.area)
        )
        rate = learn / min(self.frames + 2, LEARNING) / (10 if odd else 1)
        area, slimness, taper = (old + rate * (new - old) for old, new in zip(own[2:], form[2:], strict=True))
        self.form, self.placed, self.unseen = Form(form.place, form.angle, area, slimness, taper), True, 0

    def lose(self) -> None:
        self.unseen, self.step = self.unseen + 1, self.step / 2


class Seated(NamedTuple):
    """Where an animal is in one frame."""

    clump: int
    member: int  # the number of the clump's form that is all of it and nothing else, or PARTED
    form: Form


class Seating:
    def __init__(self, count: int, usual: Form, has_moved: Callable[[int], bool]) -> None:
        """`has_moved` takes one of the tracker's ids."""
        self.seats, self.usual, self._has_moved = [Seat(usual) for _ in range(count)], usual, has_moved
        self._neglect: dict[int, float] = {}

    def expect(self, usual: Form) -> None:
        """Take a better idea of the usual animal."""
        if abs(math.log(usual.area / self.usual.area)) > ALIKE:  # what was learnt was of clumps or scraps
            for seat in self.seats:
                seat.form, seat.frames = Form(*seat.form[:2], *usual[2:]), 0
        self.usual, self.seats = usual, [seat if seat.placed else Seat(usual) for seat in self.seats]

    def update(self, clumps: Sequence[Clump]) -> tuple[list[Seated], dict[tuple[int, int], float]]:
        """Go on to a frame. Also gives the margins by which pairs of animals are not each other, where they are low."""
        for seat in self.seats:
            seat.predict()
        found: dict[int, Seated] = {}
        assigned = self._assigned(clumps)
        alone = {number: len(sitters) == 1 for number, sitters in assigned.items()}
        for number, sitters in assigned.items():
            clump, seats = clumps[number], [self.seats[sitter] for sitter in sitters]
            members, forms = _arranged(clump, seats, self.usual.area)
            roomless = clump.whole.area < sum(sorted(seat.form.area for seat in seats)[1:]) + BARE * self.usual.area / 2
            for sitter, member, form in zip(sitters, members, forms, strict=True):
                found[sitter] = Seated(number, member, form)
                self.seats[sitter].crowded = (self.seats[sitter].crowded + 1) * (roomless and len(seats) > 1)
        margins, result = self._margins(found), []
        for sitter, seat in enumerate(self.seats):
            if at := found.get(sitter):
                clump, own = clumps[at.clump], at.member != PARTED
                seat.move(at.form, own, own and alone[at.clump] and not clump.is_cut, self.usual)
                seat.key = (*clump.members, clump.whole)[at.member].id if own else seat.key
            else:
                seat.lose()
            result.append(Seated(*(at[:2] if at else (UNSEEN_CLUMP, PARTED)), seat.form))
        return result, margins

    def _costs(self, clumps: Sequence[Clump]) -> Doubles:
        """Of each clump holding each animal."""
        seats, wholes = self.seats, [clump.forms[-1] for clump in clumps]
        spreads = np.array([seat.spread for seat in seats])
        away = np.abs(np.subtract.outer([whole.place for whole in wholes], [seat.expected for seat in seats]))
        costs = 2 * np.log1p((away / spreads) ** 2)
        radii = np.array([math.hypot(*clump.whole.box[2:]) / 2 for clump in clumps])
        for number, sitter in np.argwhere(away < radii[:, None] + 3 * spreads).tolist():
            clump, seat = clumps[number], seats[sitter]
            cost = min(map(seat.cost, clump.forms))
            if cost > PLAIN and wholes[number].area > (1 + ALIKE) * seat.form.area:  # it may be anywhere in there
                cost = min(cost, PLAIN + 2 * math.log1p((2 * clump.distance(seat.expected) / seat.spread) ** 2))
            costs[number, sitter] = cost
        return np.asarray(np.minimum(costs, FURTHEST))

    def _assigned(self, clumps: Sequence[Clump]) -> dict[int, list[int]]:
        """The animals in each clump, which has a slot for each that it has room for, and one more."""
        seats, usual, slots = self.seats, self.usual.area, []
        if not clumps:
            return {}
        for number, clump in enumerate(clumps):
            area, ids = clump.whole.area, [found.id for found in clump.members]
            worth = max(self._neglect.get(key, 0) for key in ids)
            worth = worth if any(map(self._has_moved, ids)) else min(worth, 0) - STILLNESS
            slots += [(number, n, area - n * usual, worth) for n in range(min(len(seats), 1 + int(area / usual + 0.4)))]
        numbers, before, room, worths = np.array(slots).T[..., None]
        areas, crowded, placed = np.array([(seat.form.area, seat.crowded, seat.placed) for seat in seats]).T
        share = np.clip(room / areas, 0, 1)
        crowding = GAIN * CROWDING[0] * share - CROWDING[1] - CROWDING[2] * crowded + np.minimum(worths, 0)
        gains = np.where(before, crowding, (GAIN + worths) * share - SCRAP)
        assigned, content = defaultdict(list), 0
        # One that has no place yet loses nothing by waiting, and must not start on a scrap or on top of another.
        for slot, sitter in best_pairs(gains - self._costs(clumps)[numbers[:, 0].astype(int)] + UNSEEN * placed):
            assigned[slots[slot][0]].append(sitter)
            content += gains[slot, sitter] > CONTENT
        # What is left over while every animal has a place is no animal, and stays none unless it moves.
        neglect, self._neglect = self._neglect, {}
        for key in (
            found.id for number, clump in enumerate(clumps) if number not in assigned for found in clump.members
        ):
            change = NEGLECT[0] * self._has_moved(key) if content < len(seats) else -NEGLECT[0]
            self._neglect[key] = min(max(neglect.get(key, 0) + change, STILLNESS - GAIN), NEGLECT[1])
        return assigned

    def _margins(self, found: dict[int, Seated]) -> dict[tuple[int, int], float]:
        seats, margins = self.seats, {}

        def cost(seat: Seat, at: Seated | None) -> float:
            return min(seat.cost(at.form), FURTHEST) if at else 2 * UNSEEN * (not seat.unseen)

        places, spreads = np.array([seat.expected for seat in seats]), np.array([seat.spread for seat in seats])
        now = np.array([found[n].form.place if n in found else seat.expected for n, seat in enumerate(seats)])
        ways = 2 * np.log1p((np.abs(places[:, None] - now) / spreads[:, None]) ** 2)
        near = ways + ways.T - np.add.outer(ways.diagonal(), ways.diagonal()) < CERTAIN
        for a, b in np.argwhere(np.triu(near, 1)).tolist():
            (one, other), (at, there) = (seats[a], seats[b]), (found.get(a), found.get(b))
            if one.placed and other.placed and (at or there):
                margin = cost(one, there) + cost(other, at) - cost(one, at) - cost(other, there)
                if at and there:
                    # A body that was fitted where it was expected is no witness, unless the other faces another way.
                    alike = max(0, 1 - _turning(at.form, there.form) / TURNING[0])
                    margin /= 1 + ((at.member == PARTED) + (there.member == PARTED)) * alike / 2
                margins[a, b] = max(margin, 0.0)
        return {pair: margin for pair, margin in margins.items() if margin < CERTAIN}


def _arranged(clump: Clump, seats: Sequence[Seat], usual: float) -> tuple[list[int], list[Form]]:
    """Each animal's form in a clump, and its number among the clump's own if the tracker has outlined it well."""
    own = clump.forms
    if len(seats) == 1:
        member = min(range(len(own)), key=lambda n: seats[0].cost(own[n]) / GAIN + seats[0].unlikeness(own[n]))
        return [member], [own[member]]
    costs = np.array(
        [
            [
                seat.cost(form) - LOYALTY * (seat.key == found.id)
                for form, found in zip(own, clump.members, strict=False)
            ]
            for seat in seats
        ]
    )
    tracked = dict(best_pairs(1000 - costs))
    alike = {sitter: member for sitter, member in tracked.items() if seats[sitter].unlikeness(own[member]) < ALIKE}
    if len(alike) == len(seats) and all(costs[pair] < PLAIN for pair in alike.items()):
        return list(map(alike.__getitem__, range(len(seats)))), [own[alike[n]] for n in range(len(seats))]
    forms = _parted(clump, seats, {sitter: own[member] for sitter, member in tracked.items()}, usual)
    members = [PARTED] * len(seats)
    for sitter, member in alike.items():
        if abs(own[member].place - forms[sitter].place) < AGREEMENT * math.sqrt(own[member].area):
            members[sitter], forms[sitter] = member, own[member]
    return members, forms


def _parted(clump: Clump, seats: Sequence[Seat], tracked: dict[int, Form], usual: float) -> list[Form]:
    """The arrangement of the animals' own shapes that best makes up the clump, and agrees with their motion."""
    silhouette, whole = clump.silhouette(usual / PIXELS), clump.forms[-1]

    def at(seat: Seat, form: Form) -> Form:
        angle = form.angle + math.pi * (math.cos(form.angle - seat.form.angle) < 0)
        return seat.form._replace(place=form.place, angle=angle)

    def expected(seat: Seat) -> Form:
        inside = seat.placed and clump.distance(seat.expected) < math.sqrt(seat.form.area)
        return seat.form._replace(place=seat.expected) if inside else at(seat, whole)

    starts = list(map(expected, seats))
    best = _Fit.of(silhouette, seats, starts, usual, NEAR)
    if best.misfit < SNUG * len(seats):
        return best.forms
    drawn = [at(seat, tracked[n]) if n in tracked else starts[n] for n, seat in enumerate(seats)]
    rivals = [
        _Fit.of(silhouette, seats, forms, usual, FAR) for forms in ([starts, drawn] if len(tracked) > 1 else [starts])
    ]
    best = min(best, *rivals, key=lambda fit: fit.cost)
    for _ in range(MOST_MOVES[all(seat.placed for seat in seats)]):
        if best.bare.sum() * silhouette.step**2 < BARE * usual:
            break
        # Something is left over, so one of them is not where it seemed. Each in turn is tried there.
        rival = min(
            (_Fit.of(silhouette, seats, forms, usual, FAR) for forms in best.moves(silhouette)), key=lambda f: f.cost
        )
        if rival.cost > best.cost - 0.1:
            break
        best = rival
    return best.forms


class _Fit(NamedTuple):
    cost: float
    misfit: float  # in bodies' areas
    forms: list[Form]
    bare: np.ndarray

    @classmethod
    def of(
        cls, silhouette: Silhouette, seats: Sequence[Seat], starts: list[Form], usual: float, edges: Doubles
    ) -> "_Fit":
        (poses, shapes), bare = silhouette.poses(starts), np.zeros_like(silhouette.cover)
        misfit = fit_bodies(silhouette.cover, poses, shapes, edges, bare) * silhouette.step**2 / usual
        forms = [
            Form(silhouette.origin + complex(x, y) * silhouette.step, angle, *start[2:])
            for (x, y, angle), start in zip(poses.tolist(), starts, strict=True)
        ]
        motion = sum(min(seat.cost(form), FURTHEST) for seat, form in zip(seats, forms, strict=True))
        return cls(MISFIT * misfit + motion, misfit, forms, bare)

    def moves(self, silhouette: Silhouette) -> list[list[Form]]:
        """Arrangements with one body put on the thickest of what is left bare: the nearest, or one that is spare."""
        row, column = np.unravel_index(cv2.GaussianBlur(self.bare, (0, 0), 2).argmax(), self.bare.shape)
        place, forms = silhouette.origin + complex(column, row) * silhouette.step, self.forms
        numbers = range(len(forms))
        nearest = sorted(numbers, key=lambda n: abs(forms[n].place - place))[:2]
        spare = min(combinations(numbers, 2), key=lambda pair: abs(forms[pair[0]].place - forms[pair[1]].place))
        moves = []
        for n in sorted({*nearest, *spare}):
            towards = cmath.phase(place - forms[n].place)
            turned = towards + math.pi * (math.cos(towards - forms[n].angle) < 0)
            for angle in (forms[n].angle, turned):
                moves.append([*forms[:n], forms[n]._replace(place=place, angle=angle), *forms[n + 1 :]])
        return moves
