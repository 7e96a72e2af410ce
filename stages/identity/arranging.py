"""Which part of a clump is which of the animals in it. Costs are in nats."""

import cmath
import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from isoline.numerics.assignment import best_pairs
from isoline.numerics.parting import Doubles, fit_bodies
from isoline.stages.identity.clumps import Clump, Form, Silhouette
from isoline.stages.identity.seat import ALIKE, FURTHEST, Seat

PARTED = -1  # in place of the number of a clump's form
LOYALTY = 1.5  # for the outline that the tracker takes to be the same
PLAIN = 1.0  # the cost below which an outline like an animal's own is taken as it is
UNLIKE = 10.0  # for each unit of log ratio by which it differs
AGREEMENT = 0.15  # sizes from a fitted body, within which it is taken too
PIXELS = 60  # that a body takes up in the silhouette to which it is fitted
# The soft edges of the steps of a fit, from a good start and from a poor one.
NEAR, FAR = np.full(4, 0.6), np.repeat([2.0, 1.5, 1.0, 0.6], [3, 2, 2, 3])
SNUG = 0.05  # of each body's area: with no more disagreement, no other start is tried
MISFIT = 14.0  # for one body's area on which the bodies and the clump disagree
BARE = 0.3  # of a body's area: with so much left uncovered, another arrangement is tried
MOST_MOVES = 16, 3  # times a frame: while they have yet to be spread over the clump, and later


def arranged(clump: Clump, seats: Sequence[Seat], usual: float) -> tuple[list[int], list[Form]]:
    """Each animal's form in a clump, and its number among the clump's own if the tracker has outlined it well."""
    own = clump.forms
    if len(seats) == 1:
        member = min(range(len(own)), key=lambda n: seats[0].cost(own[n]) + UNLIKE * seats[0].unlikeness(own[n]))
        return [member], [own[member]]
    drawn = [(form, found.id) for form, found in zip(own, clump.members, strict=False)]
    costs = np.array([[seat.cost(form) - LOYALTY * (seat.key == key) for form, key in drawn] for seat in seats])
    tracked = dict(best_pairs(1000 - costs))
    alike = {sitter: member for sitter, member in tracked.items() if seats[sitter].unlikeness(own[member]) < ALIKE}
    if len(alike) == len(seats) and all(costs[pair] < PLAIN for pair in alike.items()):
        members = [alike[sitter] for sitter in range(len(seats))]
        return members, [own[member] for member in members]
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

    def best_of(arrangements: list[list[Form]]) -> _Fit:
        return min((_Fit.of(silhouette, seats, forms, usual, FAR) for forms in arrangements), key=lambda fit: fit.cost)

    starts = list(map(expected, seats))
    best = _Fit.of(silhouette, seats, starts, usual, NEAR)
    if best.misfit < SNUG * len(seats):
        return best.forms
    drawn = [at(seat, tracked[n]) if n in tracked else starts[n] for n, seat in enumerate(seats)]
    if (rival := best_of([starts, drawn] if len(tracked) > 1 else [starts])).cost < best.cost:
        best = rival
    for _ in range(MOST_MOVES[all(seat.placed for seat in seats)]):
        # If something is left over, one of them is not where it seemed.
        is_covered = best.bare.sum() * silhouette.step**2 < BARE * usual
        if is_covered or (rival := best_of(best.moves(silhouette))).cost > best.cost - 0.1:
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
