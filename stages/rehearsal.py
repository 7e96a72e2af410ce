"""Loading the kernels before a camera opens, so that its first frames are neither late nor dropped."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

import isoline.stages as stages
from isoline.pipeline import Chain, Stream
from isoline.pipeline.picture import Pixels
from isoline.stages.options import Method


def _footage() -> Iterator[Pixels]:
    """Two squares that cross a still scene, and then a pan."""
    scene = cv2.resize(np.random.default_rng(0).integers(40, 160, (12, 32, 3), np.uint8), (256, 96))
    for index in range(22):
        picture = np.array(scene[:, 5 * max(0, index - 14) :][:, :128], np.uint8)
        picture[30:55, 4 * index : 4 * index + 25] = 40, 220, 250
        picture[60:75, 4 * index : 4 * index + 15] = 250, 40, 40
        yield picture


@cache
def _run(method: Method, front: str | None) -> None:
    (stages.read(_footage(), fps=10) | stages.track_objects(method, front=front)).run()  # type: ignore[arg-type]


def _if_live(method: Method, stream: Stream) -> None:
    if stream.live:
        for front in ("hermes", "narrow-band", "fast-marching") if method == "geodesic" else [None]:
            _run(method, front)


def rehearsed(chain: Chain, method: Method) -> Chain:
    """One stage, which first runs its method on a little made-up footage if the source is live."""
    return Chain((replace(chain.links[0], prepare=partial(_if_live, method)),))
