"""Keeping a known number of animals seated on the clumps, a frame at a time.

Costs and gains are in nats.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from isoline.numerics.assignment import best_pairs
from isoline.numerics.parting import Doubles
from isoline.stages.identity.arranging import BARE, PARTED, PLAIN, arranged
from isoline.stages.identity.clumps import Clump, Form
from isoline.stages.identity.seat import ALIKE, FURTHEST, TURNING, Seat, turning

GAIN = 10.0  # for explaining one body's area
SCRAP = 3.5  # less that for a clump of its own, so that a small one is worth nothing
CROWDING = 0.7, 1.0, 0.04  # in another's clump: the share of the gain, a cost, and more for each frame without room
UNSEEN = 3.0  # for a frame in which it is nowhere
STILLNESS = 4.0  # against a clump that has never moved, which may be a mark that something left
NEGLECT = 0.3, 9.0  # for each frame in which a clump goes unexplained while an animal lacks a place; and at most
CONTENT = 3.5  # the gain under which it lacks one
CERTAIN = 12.0  # a margin against a swap, beyond which none is considered

UNSEEN_CLUMP = -1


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
            members, forms = arranged(clump, seats, self.usual.area)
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
                cost = min(cost, PLAIN + 2 * math.log1p((clump.distance(seat.expected) / seat.spread) ** 2))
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
        left = [found.id for number, clump in enumerate(clumps) if number not in assigned for found in clump.members]
        for key in left:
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
                    alike = max(0, 1 - turning(at.form, there.form) / TURNING[0])
                    margin /= 1 + ((at.member == PARTED) + (there.member == PARTED)) * alike / 2
                margins[a, b] = max(margin, 0.0)
        return {pair: margin for pair, margin in margins.items() if margin < CERTAIN}
