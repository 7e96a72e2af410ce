"""Several objects and one background (Brox et al., 5.2)."""

from collections.abc import Sequence

import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.levelset import evolve
from isoline.numerics.parzen import histograms, look_up, parzen_energy
from isoline.numerics.segmentation import EVOLVE_STEPS, EVOLVE_TIME, heaviside

Window = tuple[slice, slice]


def coupled_step(
    regions: Sequence[tuple[Floats, Window]], codes: Bytes, weights: Floats, alpha: float, prior: Floats
) -> list[Floats]:
    """Estimate every density, then move each level set by Eq. 30. Each lives on its own window of `codes`.

    Where another object lies, the background's energy drops out, so overlapping contours both retreat.
    Eq. 28 is garbled in the paper: e_k is only the sum of -log p, and the length term is added.

    Departure: `prior` adds nats for each pixel being any object's.
    """
    # Floored, so that one object's factor can be divided out of the product again.
    outsides = [np.maximum(1 - heaviside(phi), f32(1e-4)) for phi, _ in regions]
    free = np.ones(codes.shape[1:], f32)  # Eq. 29
    for outside, (_, window) in zip(outsides, regions, strict=True):
        free[window] *= outside
    sparse = np.ascontiguousarray(codes[:, ::2, ::2]), np.ascontiguousarray(free[::2, ::2])
    background, moved = parzen_energy(histograms(*sparse)) * weights[:, None], []
    for outside, (phi, window) in zip(outsides, regions, strict=True):
        part = np.ascontiguousarray(codes[:, *window])
        own = look_up(part, parzen_energy(histograms(part, heaviside(phi))) * weights[:, None])
        force = look_up(part, background) * (free[window] / outside) - own + prior[window]
        moved.append(
            evolve(phi, np.asarray(force, f32), np.full_like(phi, alpha), f32(EVOLVE_TIME), EVOLVE_STEPS, True)
        )
    return moved
