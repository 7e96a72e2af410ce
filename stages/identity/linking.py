"""Who? The log-odds that a new path is a lost one, and one assignment over them all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.assignment import best_pairs, columns_of
from isoline.numerics.looks import unlikeness
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path

TAIL = 4.0  # degrees of freedom: things turn and stop far more often than a Gaussian allows
LAST_RESORT = 0.01  # scales a worth, so that it wins only where there is no other

Array = NDArray[Any]


def _surprise(miss: Array, variance: Array, usual: Array) -> Array:
    """Nats against a miss in two dimensions, beside none at all where the variance is only `usual`."""
    variance = variance + usual
    return np.asarray(np.log(variance / usual) + (TAIL + 2) / 2 * np.log1p(abs(miss) ** 2 / variance / TAIL))


def _motion_costs(lost: list[Path], new: list[Path], p: Parameters) -> Array:
    """Nats against each pair, new x lost, for where and when they are and how tall. Infinite if both were there."""
    was, velocity, _, _, variance, drift = columns_of(a.motion.at(a.belief.sure.time) for a in lost)
    size, height, agility = columns_of((a.motion.size, a.motion.height, a.motion.agility) for a in lost)
    began, end, until, left, asleep = columns_of(
        (a.first.number, a.belief.sure.time, a.belief.until, a.at_border, a.belief.asleep) for a in lost
    )
    rows = (
        (*b.motion.at(b.first.time), *b.first[:2], b.motion.size, b.motion.height, b.came_in and not b.parent)
        for b in new
    )
    now, new_velocity, _, _, new_variance, new_drift, number, start, new_size, new_height, came_in = (
        column[:, None] for column in columns_of(rows)
    )
    gap, size = np.where(asleep, 0, start - end), np.maximum(size, new_size)
    variance, drift = variance + gap**2 * (drift + agility**2 * abs(gap) / 3), drift + agility**2 * abs(gap)
    place = _surprise(was + velocity * gap - now, variance + new_variance, (size / 2) ** 2)
    speed = _surprise(velocity - new_velocity, drift + new_drift, size**2) * ~asleep
    costs = p.motion_worth * (place + speed / 2)
    # What was hidden went wherever the thing that hid it did, and a part of a thing is near it.
    places = {path: column for column, path in enumerate(lost)}
    covers = np.array([id(path.cover) for path in lost])
    for row, parent in ((row, path.parent) for row, path in enumerate(new) if path.parent):
        np.minimum(costs[row], p.proof / 2, out=costs[row], where=covers == id(parent))
        if parent in places:
            costs[row, places[parent]] = min(costs[row, places[parent]], p.proof / 4)
    grown = np.log(new_height / height) * ~(came_in | left)
    costs += p.motion_worth * (TAIL + 1) / 2 * np.log1p((grown / p.size_spread) ** 2 / TAIL)
    costs += p.border_cost * (left * np.clip(gap / p.maturity, 0, 1) + came_in)
    overlap = np.minimum(p.maturity / 4, size / 2 / (abs(velocity) + 1e-6))  # while the one gives way to the other
    return np.where((began < number) & ((gap > -overlap) | (until <= number)), costs, np.inf)


def link(lost: list[Path], new: list[Path], p: Parameters) -> tuple[dict[Path, Path], set[Path]]:
    """The lost path that each new one continues, if any; and the new ones that do or nearly do."""
    if not (lost and new):
        return {}, set()
    unlike = np.full((len(new), len(lost)), 0.5)
    looks = [
        [(i, look) for i, path in enumerate(paths) if (look := path.looks.sum()) is not None] for paths in (new, lost)
    ]
    if all(looks):
        (rows, ours), (columns, theirs) = map(columns_of, looks)
        unlike[np.ix_(rows, columns)] = unlikeness(ours, theirs)
    worth = p.return_odds - _motion_costs(lost, new, p) - p.colour_worth * unlike
    near = {path for path, best in zip(new, worth.max(1), strict=True) if best > -p.proof / 2}
    # What a detector found goes on from what it found before, rather than from a thing that it had missed.
    found_new, found_lost = (np.array([path.detected is not None for path in paths]) for paths in (new, lost))
    worth[found_new[:, None] & ~found_lost] *= LAST_RESORT
    return {new[row]: lost[column] for row, column in best_pairs(worth)}, near
