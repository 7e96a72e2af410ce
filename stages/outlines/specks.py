"""The fused method's smallest level sets, which have too few pixels for a shape or a texture to be remembered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from isoline.numerics.assignment import best_pairs
from isoline.numerics.reference import MOST_FOR
from isoline.pipeline import Frame
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.odds import RULED_OUT, Evidence
from isoline.stages.evidence.specks import Speck, Specks
from isoline.stages.outlines.engine import LevelSet
from isoline.stages.outlines.records import Verdicts

REACH, FIRST_REACH = 2.5, 8.0  # sizes that one may be from where it was expected; and before its velocity is known
SIZE_COST = 0.4  # of its reach, for each factor of e in area
COAST_SECONDS = 0.3
MERGED = 1.25  # times the area that one has had, from which its speck may hold another
PARTING_ROUNDS = 3
# What has come from somewhere goes on. A speck that appears and stays within so many sizes for so long is a glint.
LEAVING, PATIENCE = 0.5, 2.0
STARK = 2.0  # the edge of one on a plain floor, which need not move to be followed
STIRRING = 0.05  # sizes a frame


@dataclass
class _Dot:
    key: int
    speck: Speck
    centre: complex
    area: float  # of late
    velocity: complex | None = None  # pixels a frame
    alone: Speck | None = None  # when it last touched no other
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
    offsets = [_points(own := dot.alone or dot.speck) - own.centre for dot in dots]
    # As complex numbers, a covariance is its trace and its skew.
    trace = np.array([np.mean(abs(own) ** 2) + 1 for own in offsets])[:, None]
    skew = np.array([np.mean(own**2) for own in offsets])[:, None]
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
        centres, areas = np.array([speck.centre for speck in found]), np.array([speck.area for speck in found])
        rows = ((dot.expected(), dot.area, abs(dot.velocity or 0), dot.velocity is None) for dot in self.all)
        expected, usual, speed, new = (np.array(column)[:, None] for column in zip(*rows, strict=True))
        far = abs(expected - centres) / (np.where(new, FIRST_REACH, REACH) * (usual**0.5 + 1) + speed / 2)
        worth = 1 - far**2 - (SIZE_COST * np.log(areas / usual)) ** 2
        claims = {column: [self.all[row]] for row, column in best_pairs(worth)}
        placed = {dots[0].key for dots in claims.values()}
        for row, dot in enumerate(self.all):
            if dot.key not in placed and not new[row, 0] and (dots := claims.get(column := int(far[row].argmin()))):
                room = areas[column] > sum(other.area for other in dots) + (MERGED - 1) * dot.area
                dots += [dot] if room and far[row, column] < 1 else []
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
                self.all.append(_Dot(next(self._keys), whole, whole.centre, whole.area, start=None if whole.edge > STARK else whole.centre))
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
        return LevelSet(dot.key, speck.phi, speck.left, speck.top, None, shift, support, speck.edge, stirring, grid=grid)

    def obey(self, frame: Frame, verdicts: Verdicts) -> None:
        if specks := frame.get(Specks):
            false = verdicts.scenery | {dot.key for dot in self.all if dot.waited > PATIENCE}
            specks.scenery = [dot.speck for dot in self.all if dot.key in false and not dot.unseen]
            self.all = [dot for dot in self.all if dot.key not in false]
            specks.followed = [dot.speck for dot in self.all]
