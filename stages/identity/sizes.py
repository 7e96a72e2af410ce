"""The size that whole objects have at each place."""

from collections import deque

import numpy as np

from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path

SAMPLES, FAMILIAR = 400, 6  # how many are kept; and how many, which is one path's maturity, make it half known
ROUNDS, RIDGE = 5, 3e-4  # of the fit; and its pull towards one size everywhere, for when all samples are at one height


class UsualSizes:
    """Width, height and size as lines in the height of an object's foot, which is what perspective makes of them."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, float, float, float]] = deque(maxlen=SAMPLES)
        self._lines = [(1.0, 0.0, 1.0)] * 3  # a value at the top, its slope, and its least
        self._due, self._fresh, self.trust = 0.0, 0, 0.0

    def learn(self, paths: list[Path], touching: set[Path], now: Moment, parameters: Parameters) -> None:
        """From objects that are clear of all others, and have gone far enough to be no scrap."""
        if now.time < self._due:
            return
        self._due = now.time + parameters.maturity / FAMILIAR
        far = now.plain(parameters.plain_area)
        for path in paths:
            proven = path.belief.real and path.belief.furthest > max(path.motion.size, far)
            if proven and not path.at_border and path not in touching:
                _, y, width, height = path.outline.box
                self._samples.append(((y + height) / now.view.height, width, height, path.outline.area**0.5))
                self._fresh += 1
        if self._fresh > len(self._samples) // 10:
            self._fit()

    def _fit(self) -> None:
        samples = np.array(self._samples)
        places, weights = np.stack([np.ones(len(samples)), samples[:, 0]], 1), np.ones(len(samples))
        for _ in range(ROUNDS):  # towards the least absolute error, so that groups and scraps count for little
            weighted = places.T * weights
            lines = np.linalg.solve(weighted @ places + np.diag([0, RIDGE * weights.sum()]), weighted @ samples[:, 1:])
            weights = 1 / (abs(places @ lines[:, 2] - samples[:, 3]) + samples[:, 3] / 20)
        self._lines = np.vstack([lines, samples[:, 1:].min(0) / 2]).T.tolist()
        self._fresh, self.trust = 0, len(samples) / (len(samples) + FAMILIAR)

    def at(self, box: BoxXYWH, now: Moment) -> list[float]:
        foot = (box.y + box.height) / now.view.height
        return [max(base + slope * foot, least) for base, slope, least in self._lines]
