"""What the built-in stages need of frames that came through someone else's stage. Kernels check no bounds."""

from typing import Any

import numpy as np

from isoline.pipeline import Frame
from isoline.pipeline.links import in_order

LARGEST = 1e6  # of any value, so that none overflows an index


def array_fault(value: Any, name: str, kind: type, shape: tuple[int | None, ...], most: float = LARGEST) -> str | None:
    """What is wrong with an array. None in `shape` stands for any length but 0."""
    wanted = f"{name} as a {np.dtype(kind).name} array of {' x '.join(str(side or 'n') for side in shape)}"
    if not isinstance(value, np.ndarray):
        return f"{wanted}, not a {type(value).__name__}"
    fits = value.ndim == len(shape) and all(side in (None, has) for side, has in zip(shape, value.shape, strict=True))
    if value.dtype != kind or not fits or not value.size:
        return f"{wanted}, not {value.dtype} of {' x '.join(map(str, value.shape))}"
    if not value.flags.c_contiguous:
        return f"{name} in one block of memory (see numpy.ascontiguousarray)"
    return None if -most <= value.min() <= value.max() <= most else f"{name} within {most:g} of 0, and no NaN"


def is_on_grid(value: object) -> bool:
    return type(value).__module__.startswith("isoline.") and hasattr(value, "fault")


def steady(frame: Frame, before: Frame | None) -> str | None:
    """Frames in order and of one size, whose data fits the grid. A kind of data has its say in `fault(frame)`."""
    if before and frame.picture.size != before.picture.size:
        return "pictures of one size, not {}x{} after {}x{}".format(*frame.picture.size, *before.picture.size)
    faults = (value.fault(frame, before) for value in frame.data.values() if is_on_grid(value))
    return in_order(frame, before) or next(filter(None, faults), None)
