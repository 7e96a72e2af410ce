"""Splitting an image into two or four regions (Brox et al., 2 and 4)."""

from collections.abc import Callable, Collection, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.cues import Space, check_cues, codes_of, colour_channels, smoothed, stretched, texture_channels
from isoline.numerics.flow import halved, resized
from isoline.numerics.levelset import LIMIT, evolve
from isoline.numerics.motion import outness
from isoline.numerics.parzen import gaussian_energy, histograms, look_up, parzen_energy

Model = Callable[[Floats], Floats]

MOST_PIXELS = 2_000_000  # larger images are worked on at this size, and their level sets enlarged
COARSEST = 48  # pixels along the shorter side, at least, of the scale where the search starts
TEXTURE_SCALES = 3  # coarser texture than this is better told by its colour
TEXTURE_GAIN = 2.0  # slopes are about half the size of the colour differences that make them
TIME, STEPS = 100.0, 5  # of the coupled smoothing at the finest scale; the paper gives none
LEAST_RANGE = 20.0  # grey levels: a channel that varies less holds only noise
ALPHA = 2.0  # nats for each pixel of boundary and each channel; the paper gives none
SOFT = 0.3  # of alpha, at first: a stiff boundary would freeze before the densities differ
BORDER_PRIOR = 1.0  # nats for each channel against the border being the object, at first
ROUNDS, REFINE_ROUNDS = 15, 3  # of estimating densities and then evolving
EVOLVE_STEPS, EVOLVE_TIME = 8, 2.0
STRIPES = (9, 0), (9, 1), (3, 0), (3, 1), (2, 0), (5, 1)  # how many, and along which axis they alternate
BOXES = 0.4, 0.7  # sides of centred boxes, as shares of the picture's


def heaviside(phi: Floats) -> Floats:
    return phi * f32(0.5 / LIMIT) + f32(0.5)


def _shares(phis: list[Floats]) -> list[Floats]:
    """Chi of each region: two for one level set, and four for two (Vese and Chan)."""
    first = heaviside(phis[0])
    if len(phis) == 1:
        return [1 - first, first]
    second = heaviside(phis[1])
    return [(1 - first) * (1 - second), first * (1 - second), (1 - first) * second, first * second]


def descend(
    codes: Bytes,
    phis: list[Floats],
    model: Model,
    rounds: int,
    alpha: float,
    *,
    weights: Floats | None = None,
    prior: Floats | float = 0.0,
) -> tuple[list[Floats], float]:
    """Alternate Eq. 4 to 6 with Eq. 10, in the narrow band. Returns the level sets and their energy (Eq. 9).

    `weights` says how much each channel of `codes` counts. `prior` is in nats for the inside.
    """
    stiffness, phis = np.full(codes.shape[1:], alpha, f32), list(phis)
    scale = f32(1) if weights is None else weights[:, None]
    for _ in range(rounds):
        before = labels_of(phis)
        costs = [look_up(codes, model(histograms(codes, share)) * scale) for share in _shares(phis)]
        for which, phi in enumerate(phis):
            bit = 1 << which
            force = costs[0] - costs[bit] + prior
            if len(phis) == 2:
                force += heaviside(phis[1 - which]) * (costs[3 - bit] - costs[3] - force)
            phis[which] = evolve(phi, force, stiffness, f32(EVOLVE_TIME), EVOLVE_STEPS, True)
        if np.array_equal(before, labels := labels_of(phis)):
            break
    length = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    return phis, float(np.choose(labels, costs).sum()) + alpha * length


def labels_of(phis: list[Floats]) -> Bytes:
    return np.asarray(sum((phi > 0).view(np.uint8) << which for which, phi in enumerate(phis)), np.uint8)


def level_set(inside: NDArray[np.bool_]) -> Floats:
    return np.where(inside, LIMIT, -LIMIT)


def _stripes(shape: tuple[int, ...], count: int, axis: int) -> Floats:
    band = (np.arange(shape[axis]) * count // shape[axis]) % 2 == 1
    return level_set(np.broadcast_to(band[:, None] if axis == 0 else band, shape))


def _starts(shape: tuple[int, ...], sets: int) -> Iterator[list[Floats]]:
    for count, axis in STRIPES:
        yield [_stripes(shape, count, (axis + which) % 2) for which in range(sets)]
    for side in BOXES if sets == 1 else ():
        yield [level_set(outness(*shape) < side)]


def _search(codes: Bytes, sets: int) -> list[Floats]:
    """The best minimum that the paper's annealing (Gaussian, then Parzen) reaches.

    Departures: it starts from other stripes and from boxes as well as from horizontal stripes, since the
    descent ends in the nearest minimum; and with two regions the border at first leans to the background,
    or a photograph would split into sky and ground.
    """
    alpha, tried = ALPHA * len(codes), []
    prior = outness(*codes.shape[1:]) ** 4 * f32(-BORDER_PRIOR * len(codes)) if sets == 1 else 0.0
    for phis in _starts(codes.shape[1:], sets):
        for model in (gaussian_energy, parzen_energy):
            phis, _ = descend(codes, phis, model, ROUNDS, SOFT * alpha, prior=prior)
        tried.append(descend(codes, phis, parzen_energy, ROUNDS, alpha, prior=prior))
    return min(tried, key=lambda one: one[1])[0]


def _scales(bgr: Bytes, cues: Collection[str], space: Space, scales: int | None) -> list[Bytes]:
    """Feature codes from fine to coarse. Each scale has the finer one's channels, and its own texture (4)."""
    colours = colour_channels(bgr, space)
    channels, result = colours if "colour" in cues else colours[:0], list[Bytes]()
    while True:
        if "texture" in cues and len(result) < (scales or TEXTURE_SCALES):
            channels = np.concatenate([channels, texture_channels(colours) * f32(TEXTURE_GAIN)])
        result.append(codes_of(stretched(smoothed(channels, TIME / 4 ** len(result), STEPS), LEAST_RANGE)))
        if len(result) == scales or min(colours.shape[1:]) < (16 if scales else 2 * COARSEST):
            return result
        colours, channels = halved(colours), halved(channels)


def _given(start: NDArray[np.generic], codes: Bytes, sets: int) -> list[Floats]:
    """Level sets from a user's labels. With four regions and only a mask, stripes start the second one."""
    labels = start.astype(np.uint8) if sets == 2 else (start != 0).view(np.uint8)
    covered = [
        cv2.resize((labels >> which & 1).astype(f32), codes.shape[:0:-1], interpolation=cv2.INTER_AREA)
        for which in range(sets)
    ]
    phis = [level_set(part > part.max() / 2) if part.any() else _stripes(part.shape, *STRIPES[0]) for part in covered]
    for model, share in ((gaussian_energy, SOFT), (parzen_energy, 1)):
        phis, _ = descend(codes, phis, model, ROUNDS, share * ALPHA * len(codes))
    return phis


def segment(
    bgr: Bytes,
    regions: int = 2,
    *,
    start: NDArray[np.generic] | None = None,
    features: Collection[str] = ("colour", "texture"),
    colour: Space = "lab",
    scales: int | None = None,
) -> Bytes:
    """Label each pixel of a height x width x 3 image from 0 to `regions` - 1, coarse to fine."""
    check_cues(features, colour, ("colour", "texture"))
    height, width = bgr.shape[:2]
    if regions not in (2, 4):
        raise ValueError(f"there are 2 or 4 regions, not {regions}")
    if scales is not None and not 1 <= scales <= 8:
        raise ValueError(f"there are 1 to 8 scales, not {scales}")
    if min(height, width) < 4:
        raise ValueError(f"{width}x{height} pixels are too few to segment")
    if start is not None and start.shape != (height, width):
        raise ValueError(f"the start is {'x'.join(map(str, start.shape[::-1]))}, and the image {width}x{height}")
    if start is not None and (start.min() == start.max() or (regions == 4 and not 0 <= start.min() <= start.max() < 4)):
        raise ValueError("the start must mark some pixels and not others, with labels from 0 to 3 for four regions")
    if (shrink := (MOST_PIXELS / (height * width)) ** 0.5) < 1:
        size = max(4, round(width * shrink)), max(4, round(height * shrink))
        bgr = np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8)
    *finer, coarsest = _scales(bgr, features, colour, scales)
    phis = _search(coarsest, regions // 2) if start is None else _given(start, coarsest, regions // 2)
    for codes in reversed(finer):
        phis = list(resized(np.array(phis), codes.shape[:0:-1]))
        for share in (SOFT, 1):
            phis, _ = descend(codes, phis, parzen_energy, REFINE_ROUNDS, share * ALPHA * len(codes))
    return labels_of(list(resized(np.array(phis), (width, height))))
