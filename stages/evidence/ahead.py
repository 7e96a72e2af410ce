"""A look through a file before tracking it."""

import threading
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from isoline.numerics.compiled import Bytes, start_compiler
from isoline.pipeline import Frame, Frames, stage
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import fine_grid, grid_shape, with_grids
from isoline.stages.sources.decoding import Smeared

MOST_SAMPLES, MOST_FINE = 64, 8


class Samples(NamedTuple):
    """On the first frame of a still view: the times and working pictures of other frames that show it."""

    times: list[float]
    pictures: list[Bytes]
    fine: tuple[tuple[float, Bytes], ...] = ()  # a few of them at the scale of `fine_grid`, with their times

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        shape = 3, *grid_shape(frame)
        faults: Iterator[str | None] = (
            array_fault(picture, "Samples.pictures", np.uint8, shape) for picture in self.pictures
        )
        faults = chain(faults, (array_fault(p, "Samples.fine", np.uint8, (3, None, None)) for _, p in self.fine))
        paired = len(self.times) == len(self.pictures) <= MOST_SAMPLES
        return next(filter(None, faults), None if paired else f"at most {MOST_SAMPLES} samples, each with a time")


@stage(provides=[Samples], check=steady)
def look_ahead(frames: Frames) -> Iterator[Frame]:
    """Sample a file through the stages before this one, so that its background is known from frame 0.

    A live source, or one that can be read only once, passes through unchanged.
    """
    samples = Samples([], [])
    if (ahead := frames.look_ahead()) is not None:
        # numba takes as long to start as the samples take to decode, and the two can overlap.
        starter = threading.Thread(target=start_compiler, name="isoline-start")
        starter.start()
        fine, stride = list[tuple[float, Bytes]](), 1
        try:
            for frame, grid in islice((pair for pair in with_grids(ahead) if Smeared not in pair[0]), MOST_SAMPLES):
                samples.times.append(frame.time)
                samples.pictures.append(grid.planes)
                if (len(samples.times) - 1) % stride == 0:
                    fine.append((frame.time, fine_grid(frame).planes))
                if len(fine) > MOST_FINE:
                    fine, stride = fine[::2], 2 * stride
            if samples.times and fine[-1][0] != frame.time:  # whatever has rested may have left by the end
                fine.append((frame.time, fine_grid(frame).planes))
            samples = samples._replace(fine=tuple(fine))
            del fine
        finally:
            ahead.close()
            starter.join()
    for frame in islice(frames, 1):
        # A stage may treat samples otherwise than frames, and then they say nothing of the background.
        yield frame.add(Samples([], []) if samples.fault(frame, None) else samples)
    del samples
    yield from frames
