"""Accuracy on rendered scenes with crossings, rests and groups may not drop."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from isoline import read
from isoline.scenes import Actor, Scene
from isoline.stages import track_objects

# IDF1 over six seeds of each kind, for a file and for live input. Raise them when the tracker gets better.
FLOORS = {"crossings": (0.97, 0.94), "rests": (0.98, 0.95), "groups": (0.89, 0.88)}


def actors(kind, rng):
    for number in range(4):
        start, way, y = 0.6 + 0.4 * number, number % 2 * 2 - 1, rng.uniform(0.3, 0.7)
        path = [(start, 0.67 - 0.8 * way, y), (start + rng.uniform(3, 4), 0.67 + 0.8 * way, 1 - y)]
        if kind == "rests":
            stop = rng.uniform(0.3, 1.0), 0.2 + 0.2 * number
            path = [path[0], (start + 1.5, *stop), (start + 3, *stop), (start + 4.5, *path[1][1:])]
        elif kind == "groups":  # two pairs, each of which comes in side by side and then parts
            way, y, side = number // 2 * 2 - 1, 0.3 + 0.4 * (number // 2), number % 2 * 0.13
            path = [
                (0.6, 0.67 - way * (0.8 + side), y),
                (3, 0.67 - way * side, y),
                (6, 0.67 + way * 0.6, y + 3 * side - 0.2),
            ]
        yield Actor(path, rng.uniform(0.055, 0.075), tuple(rng.permutation([40, rng.uniform(40, 220), 220])), tall=1.3)


def idf1(scene, causal):
    together, real, found = np.zeros((len(scene.actors), 200)), 0, 0
    for frame in read(scene, fps=scene.rate) | track_objects(causal=causal):
        truth = scene.truth(frame.index)
        masks = [truth == number for number in range(1, len(scene.actors) + 1)]
        real, found = real + sum(mask.sum() > 50 for mask in masks), found + sum(o.area > 50 for o in frame.objects)
        for one in frame.objects:
            mask = one.mask(scene.size)
            together[:, one.id] += [(mask & own).sum() > max(25, (mask | own).sum() / 2) for own in masks]
    return 2 * together[linear_sum_assignment(together, maximize=True)].sum() / (real + found)


@pytest.mark.parametrize("causal", [False, True], ids=["file", "causal"])
@pytest.mark.parametrize("kind", FLOORS)
def test_identities_hold_at_least_as_well_as_they_did(kind, causal):
    scenes = (
        Scene(list(actors(kind, np.random.default_rng(seed))), seconds=6, rate=15, seed=seed) for seed in range(6)
    )
    score = np.mean([idf1(scene, causal) for scene in scenes])
    assert score >= FLOORS[kind][causal]
