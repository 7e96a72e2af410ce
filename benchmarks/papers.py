"""Fig. 7 and 8 of Paragios and Deriche; and, given a data folder, `segment` beside scikit-image."""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import skfmm
from skimage.segmentation import morphological_chan_vese
from timing import best

from isoline import segment
from isoline.numerics.boundary import stopping
from isoline.numerics.fronts import arrival_times, propagate

FRONTS = {
    "fast marching": {"front": "fast-marching"},
    "Hermes": {"front": "hermes", "step": 0.1},
    "narrow band as in the paper": {"front": "narrow-band", "step": 0.1, "band": 5},
    "narrow band at its best": {"front": "narrow-band"},
}


def speed_image(side):
    """Shapes that make the front split, and bend sharply."""
    y, x = np.mgrid[:side, :side] / side
    star = np.hypot(x - 0.3, y - 0.3) < 0.15 + 0.06 * np.sin(5 * np.arctan2(y - 0.3, x - 0.3))
    shapes = star | (np.maximum(abs(x - 0.72), abs(y - 0.7)) < 0.16) | (np.hypot(x - 0.25, y - 0.78) < 0.1)
    return stopping(np.hypot(*np.gradient(cv2.GaussianBlur(200 * shapes.astype(np.float32), (0, 0), 1))), 15)


for side in (100, 200, 500, 1000):
    speed, start = speed_image(side), np.ones((side, side), bool)
    runs = {name: best(partial(propagate, start, -speed, **options)) for name, options in FRONTS.items()}
    ends = [phi > 0 for _, phi in runs.values()]
    worst = min((a & b).sum() / (a | b).sum() for a in ends for b in ends)
    print(
        f"{side} px, ms:",
        ", ".join(f"{name} {1000 * seconds:.1f}" for name, (seconds, _) in runs.items()),
        f"; IoU {worst:.3f}",
    )
    seed, speed = side / 20 - np.hypot(*(np.mgrid[:side, :side] - side / 10)), speed + 0.1
    (ours, times), (theirs, expected) = (
        best(partial(arrival_times, seed, speed)),
        best(partial(skfmm.travel_time, seed, speed, order=1)),
    )
    print(
        f"  arrival times {1000 * ours:.1f}, scikit-fmm {1000 * theirs:.1f};",
        f"they differ by at most {abs(times - expected)[seed < 0].max():.3f}",
    )

for suite in ("mosaics2", "mosaics4", "photos") if sys.argv[1:] else ():
    images = [cv2.imread(path) for path in sorted(Path(sys.argv[1], suite).glob("*/image.png"))]
    ours = [best(partial(segment, image, 4 if suite == "mosaics4" else 2), 2)[0] for image in images]
    theirs = [
        best(partial(morphological_chan_vese, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) / 255, 100), 1)[0]
        for image in images
    ]
    print(
        f"{suite}: {np.mean(ours):.3f} s, scikit-image {np.mean(theirs):.3f} s;",
        f"at least {min(np.divide(theirs, ours)):.1f}x on each",
    )
