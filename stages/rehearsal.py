"""Loading the kernels before a camera opens, so that its first frames are neither late nor dropped."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes
from isoline.numerics.fronts import FRONTS
from isoline.pipeline import Stream
from isoline.stages.methods import Method, track_objects
from isoline.stages.sources import read


def _footage() -> Iterator[Bytes]:
    """A square that crosses a still scene, and then a pan."""
    scene = cv2.resize(np.random.default_rng(0).integers(40, 160, (12, 32, 3), np.uint8), (256, 96))
    for index in range(22):
        picture = np.array(scene[:, 5 * max(0, index - 14) :][:, :128], np.uint8)
        picture[30:55, 4 * index : 4 * index + 25] = 40, 220, 250
        yield picture


@cache
def _run(method: Method) -> None:
    for front in FRONTS if method == "geodesic" else [None]:
        (read(_footage(), fps=10) | track_objects(method, front=front)).run()


def _if_live(method: Method, stream: Stream) -> None:
    if stream.live:
        _run(method)


def rehearse(method: Method) -> Callable[[Stream], None]:
    """A stage's `prepare` that runs a method on a little made-up footage, if the source is live."""
    return partial(_if_live, method)
