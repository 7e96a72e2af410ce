"""The fused method's smallest level sets, which have too few pixels for a shape or a texture to be remembered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from isoline.numerics.assignment import best_pairs, columns_of
from isoline.numerics.reference import MOST_FOR
from isoline.pipeline import Frame
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.odds import RULED_OUT, Evidence
from isoline.stages.evidence.specks import Speck, Specks
from isoline.stages.outlines.engine import LevelSet
from isoline.stages.outlines.records import Verdicts

REACH, FIRST_REACH = 2.5, 8.0  # sizes that one may be from where it was expected; and before its velocity is known
SIZE_COST = 0.4  # of its reach, for each factor of e in area
TURN_COST = 0.35  # of its reach, for a long one that has turned by 30 degrees
COAST_SECONDS = 0.3
MERGED = 1.25  # times the area that one has had, from which its speck may hold another
MOST_SEATS, SHARING = 6, 0.3  # in one speck; and the sizes that taking one counts for
PARTING_ROUNDS = 3
# What has come from somewhere goes on. A speck that appears and stays within so many sizes for so long is a glint.
LEAVING, PATIENCE = 0.5, 2.0
STARK = 2.0  # the edge of one on a plain floor, which need not move to be followed
STIRRING = 0.05  # sizes a frame


@dataclass
class _Dot:
    key: int
    speck: Speck
    alone: Speck  # when it last touched no other
    centre: complex
    area: float  # of late
    velocity: complex | None = None  # pixels a frame
    unseen: float = 0.0  # seconds
    start: complex | None = None  # where it appeared, until it has left there
    waited: float = 0.0  # seconds, to do so

    def expected(self) -> complex:
        return self.centre + (self.velocity or 0)


def _points(speck: Speck) -> np.ndarray:
    y, x = np.nonzero(speck.phi > 0)
    return np.asarray(x + speck.left + 1j * (y + speck.top))


def _parted(speck: Speck, dots: list[_Dot]) -> list[Speck]:
    """Share a speck among those that touch in it, each drawing the pixels that suit its own shape."""
    points, centres = _points(speck), np.array([dot.expected() for dot in dots])
    trace, skew = np.array([[dot.alone.spread] for dot in dots]), np.array([[dot.alone.skew] for dot in dots])
    centres += speck.centre - np.average(centres, weights=[dot.area for dot in dots])
    for _ in range(PARTING_ROUNDS):
        away = points - centres[:, None]
        owners = ((trace * abs(away) ** 2 - (skew.conj() * away**2).real) / (trace**2 - abs(skew) ** 2)).argmin(0)
        centres = np.array([points[owners == i].mean() if i in owners else was for i, was in enumerate(centres)])
    parts = []
    for i, centre in enumerate(centres.tolist()):
        phi = speck.phi.copy()
        phi[speck.phi > 0] *= np.where(owners == i, 1, -1)
        parts.append(speck._replace(phi=phi, centre=centre, area=float(np.sum(owners == i))))
    return parts


class Dots:
    def __init__(self, keys: Iterator[int]) -> None:
        self._keys, self.all = keys, list[_Dot]()

    def _claims(self, found: list[Speck]) -> dict[int, list[_Dot]]:
        """The dots in each speck."""
        if not (found and self.all):
            return {}
        centres, areas, shapes = columns_of((speck.centre, speck.area, speck.skew / speck.spread) for speck in found)
        rows = (
            (dot.expected(), dot.area, dot.alone.skew / dot.alone.spread, abs(dot.velocity or 0), dot.velocity is None)
            for dot in self.all
        )
        expected, usual, shape, speed, new = (column[:, None] for column in columns_of(rows))
        apart, size = abs(expected - centres), usual**0.5 + 1
        # A speck has as many seats as its area allows, for things like the nearest. Any of them is near all of it.
        seats = np.clip(np.ceil(areas / usual[apart.argmin(0), 0] - MERGED + 1), 1, MOST_SEATS).astype(int)
        for column in np.flatnonzero(seats > 1).tolist():
            near = apart[:, column] < found[column].spread ** 0.5 + FIRST_REACH * size[:, 0]
            apart[near, column] = abs(expected[near] - _points(found[column])).min(1) + SHARING * size[near, 0]
        far = apart / (np.where(new, FIRST_REACH, REACH) * size + speed / 2)
        unlike = (SIZE_COST * np.log(areas / usual)) ** 2 + (TURN_COST * abs(shape - shapes)) ** 2
        columns, claims = np.repeat(np.arange(len(found)), seats), dict[int, list[_Dot]]()
        for row, seat in best_pairs((1 - far**2 - unlike * (seats == 1))[:, columns]):
            claims.setdefault(int(columns[seat]), []).append(self.all[row])
        return claims

    def follow(self, frame: Frame, step: float) -> list[LevelSet]:
        specks = frame.get(Specks) or Specks()
        if specks.grid is None or not (specks.found or self.all):
            self.all = []
            return []
        odds, zoom = frame[Evidence].log_odds, specks.grid.size[0] / frame[Grid].size[0]
        found = [s for s in specks.found if odds[s.place(zoom)] > RULED_OUT]
        claims, level_sets = self._claims(found), []
        for dot in self.all:
            dot.unseen, dot.waited = dot.unseen + step, dot.waited + step * (dot.start is not None)
        for column, whole in enumerate(found):
            if new := column not in claims:
                self.all.append(
                    _Dot(
                        next(self._keys),
                        whole,
                        whole,
                        whole.centre,
                        whole.area,
                        start=None if whole.edge > STARK else whole.centre,
                    )
                )
            dots = self.all[-1:] if new else claims.get(column, [])
            for dot, speck in zip(dots, _parted(whole, dots) if len(dots) > 1 else [whole], strict=False):
                if speck.area:
                    level_set = self._seen(dot, speck, new, len(dots) == 1, specks.grid)
                    level_sets += [level_set] if dot.start is None else []
        for dot in self.all:
            dot.centre = dot.expected() if dot.unseen else dot.centre
        self.all = [dot for dot in self.all if dot.unseen <= COAST_SECONDS * (dot.velocity is not None)]
        return level_sets

    def _seen(self, dot: _Dot, speck: Speck, new: bool, alone: bool, grid: Grid) -> LevelSet:
        shift = None if new else speck.centre - dot.centre
        dot.speck, dot.centre, dot.unseen = speck, speck.centre, 0
        if shift is not None:
            dot.velocity = (
                shift if dot.velocity is None else dot.velocity + (shift - dot.velocity) * (0.6 if alone else 0.3)
            )
        if alone:
            dot.alone, dot.area = speck, dot.area + (speck.area - dot.area) / 4
        if dot.start is not None and abs(dot.centre - dot.start) > 1 + LEAVING * dot.area**0.5:
            dot.start = None
        stirring = shift is None or abs(shift) > STIRRING * dot.area**0.5
        support = min(2 * (speck.peak - 1), float(MOST_FOR))
        return LevelSet(
            dot.key, speck.phi, speck.left, speck.top, None, shift, support, speck.edge, stirring, grid=grid
        )

    def obey(self, frame: Frame, verdicts: Verdicts) -> None:
        if specks := frame.get(Specks):
            false = verdicts.scenery | {dot.key for dot in self.all if dot.waited > PATIENCE}
            specks.scenery = [dot.speck for dot in self.all if dot.key in false and not dot.unseen]
            self.all = [dot for dot in self.all if dot.key not in false]
            specks.followed = [dot.speck for dot in self.all]
