"""Telling an object's motion from the camera's."""

from functools import lru_cache

import cv2
import numpy as np

from isoline.numerics.barrier import barrier
from isoline.numerics.compiled import Floats, f32
from isoline.numerics.flow import mismatch

FIT_STRIDE, FIT_ROUNDS = 8, 8
# A residual counts as half moving at the largest of: this many median residuals; this share of the
# 98th percentile, since flow spills out of fast objects; and this many pixels a frame.
MEDIANS, TOP_SHARE, SLOWEST = 2.0, 0.25, 0.15
# Grey levels by which a pixel's own flow must beat the camera's for full belief. With none, half is left.
CLEARLY_BETTER = 5.0
# Belief lost at the border, where flow is least sure and near things pass fastest.
BORDER_DOUBT = 0.8
LOOKS, ORDINARY = 0.6, 0.2  # what standing out is worth in a solid scene; and how far most things do
RING, NEARER = 0.7, 3.0  # the outness from which the picture is scenery; and times its parallax that any may have
# From solid to fluid: pixels a frame across the camera's flow, where there is detail to be sure of it.
SWIRLING, BLURRING = (0.1, 0.2), 4.0  # and the camera's speed at which the flow is twice as unsure
STRIKING, HALF_STANDING = 55.0, 0.55  # grey levels that stand out fully, at least; and the share that half does

COLOUR_BINS = 16
CHROMA_STEP = 3  # levels in a bin: most colours are pale
BIN_SIGMA = 0.4  # bins: the Parzen window
RAREST = 2e-4  # added to each bin's share, so that a colour seen in a few pixels proves little
COLOUR_WEIGHT, COLOUR_LIMIT = 1.4, 3.0  # against the belief, since colour has the sharper edges; and nats at most
LEAST_BELIEF = 0.03  # each way, so that colour can overturn the flow
NEAR = 0.2  # of the picture's width: the surroundings whose colours an object's are compared with
# A colour speaks in full where this share of a window this wide is believed in, and for this share elsewhere.
FILLED, BESIDE, APART = 0.1, 0.06, 0.6


@lru_cache(4)
def _terms(height: int, width: int) -> Floats:
    """The six monomials of a quadratic, over -1 to 1 each way."""
    x, y = np.meshgrid(np.linspace(-1, 1, width, dtype=f32), np.linspace(-1, 1, height, dtype=f32))
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def outness(height: int, width: int) -> Floats:
    """How far out each pixel is: 0 in the middle, 1 on the border."""
    return np.asarray(np.maximum(*np.ix_(*(abs(np.linspace(-1, 1, side, dtype=f32)) for side in (height, width)))), f32)


def camera_flow(flow: Floats) -> Floats:
    """The quadratic field that most of the flow obeys, by iteratively reweighted least squares."""
    terms = _terms(*flow.shape[1:])
    sparse = np.s_[..., FIT_STRIDE // 2 :: FIT_STRIDE, FIT_STRIDE // 2 :: FIT_STRIDE]
    rows, vectors = terms[sparse].reshape(6, -1).T.astype(float), flow[sparse].reshape(2, -1).T
    prior = 0.3 + outness(*flow.shape[1:])[sparse].ravel() ** 2  # people film their subject in the middle
    residuals = np.hypot(*(vectors - np.median(vectors, 0)).T)
    for turn in range(FIT_ROUNDS):
        used = rows[:, : 3 if turn < FIT_ROUNDS // 2 else 6]  # affine first: a quadratic would bend to the object
        weighted = used.T * (prior / (1 + (residuals / (np.median(residuals) + 0.05)) ** 2) ** 2)
        solution = np.linalg.solve(weighted @ used + 1e-6 * np.eye(used.shape[1]), weighted @ vectors)
        residuals = np.hypot(*(vectors - used @ solution).T)
    return np.asarray(np.einsum("kc,kyx->cyx", solution.astype(f32), terms), f32)


def advantage(picture: Floats, other: Floats, flow: Floats, expected: Floats) -> Floats:
    """From 0 to 1, how much better a pixel's flow explains it than the camera's. In flat areas, flow is a guess."""
    return np.asarray(
        ((mismatch(picture, other, expected) - mismatch(picture, other, flow)) / f32(CLEARLY_BETTER)).clip(0, 1), f32
    )


def _beyond_depth(off: Floats, expected: Floats) -> Floats:
    """What is left of a flow's departure from the camera's once a rigid scene has been allowed for.

    Nearer scenery goes the same way as the rest, only faster. The picture's outer ring shows by how much.
    """
    way = expected / (np.hypot(*expected) + f32(SLOWEST))
    along = (off * way).sum(0)
    ring = along[::2, ::2][outness(*along.shape)[::2, ::2] > RING]
    return np.asarray(off - way * along.clip(0, f32(NEARER * max(np.percentile(ring, 90), 0))), f32)


def _standing_out(picture: Floats) -> Floats:
    """From 0 to 1, how far each pixel's colour is cut off from the border's."""
    barriers = np.sum([barrier(plane) for plane in picture], 0)
    usual, most = np.percentile(barriers[::2, ::2], [50, 99.5])
    share = (np.maximum(barriers - usual, 0) / max(most - usual, STRIKING)) ** 2
    return np.asarray(share / (share + HALF_STANDING**2), f32)


def _fluidity(picture: Floats, off: Floats, expected: Floats) -> float:
    """From 0 to 1, how much of the scene is water or smoke, which swirls across the camera's flow as no solid can."""
    sparse = np.s_[..., 1:-1:2, 1:-1:2]
    (u, v), (x, y), luma = off[sparse], expected[sparse], picture[0]
    speed = np.hypot(x, y)
    detail = np.minimum(abs(luma[2::2, 1:-1:2] - luma[:-2:2, 1:-1:2]), abs(luma[1:-1:2, 2::2] - luma[1:-1:2, :-2:2]))
    across = (abs(u * y - v * x) + SLOWEST * np.hypot(u, v)) / (speed + SLOWEST)
    swirl = np.median(across[detail >= np.percentile(detail, 75)]) / (1 + np.median(speed) / BLURRING)
    return float(np.interp(swirl, SWIRLING, (0, 1)))


def independence(picture: Floats, other: Floats, flow: Floats) -> Floats:
    """The belief, from 0 to 1, that each pixel moves otherwise than the camera would move it.

    Where the scene itself is fluid, its flow says little, and what stands out from it is believed in instead.
    """
    expected = camera_flow(flow)
    off = flow - expected
    fluid = f32(_fluidity(picture, off, expected))
    residual = np.hypot(*(off := _beyond_depth(off, expected)))
    median, top = np.percentile(residual[::2, ::2], [50, 98])
    half = f32(max(MEDIANS * median, TOP_SHARE * top, SLOWEST))
    belief = residual**2 / (residual**2 + half**2) * (0.5 + 0.5 * advantage(picture, other, flow, expected))
    belief *= 1 - BORDER_DOUBT * np.square(np.square(outness(*residual.shape)))
    standing = _standing_out(picture)
    belief = (1 - fluid) * np.minimum(belief * (1 + LOOKS * (standing - ORDINARY)), 1) + fluid * standing
    return np.asarray(belief, f32)


class ColourVote:
    """Lets the colours that have moved of late speak for their pixels, moving or not."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, COLOUR_BINS**3))
        levels = np.arange(COLOUR_BINS)
        self._parzen = np.exp(-0.5 * ((levels[:, None] - levels) / BIN_SIGMA) ** 2)

    def __call__(self, picture: Floats, belief: Floats, memory: float) -> Floats:
        """Log-odds from the belief and the colours. `memory` is the share of the old counts to keep."""
        luma = (picture[0] * (COLOUR_BINS / 256)).astype(np.intp)
        u, v = ((picture[1:] - 128) / CHROMA_STEP + COLOUR_BINS / 2).clip(0, COLOUR_BINS - 1).astype(np.intp)
        codes = (luma * COLOUR_BINS + u) * COLOUR_BINS + v
        odds = (belief + LEAST_BELIEF) / (1 + LEAST_BELIEF - belief)
        inside = odds**2 / (1 + odds**2)
        near = cv2.blur(inside, (round(NEAR * belief.shape[1]),) * 2)
        outside = (1 - inside) * np.minimum(3 * near / near.max(), 1)
        seen = [np.bincount(codes.ravel(), weights.ravel(), COLOUR_BINS**3) for weights in (inside, outside)]
        self._counts = memory * self._counts + seen
        densities = self._counts.reshape(2, *[COLOUR_BINS] * 3)
        for _ in range(3):
            densities = np.moveaxis(densities @ self._parzen, 3, 1)
        own, around = (d.ravel() / d.sum() + RAREST for d in densities)
        votes = COLOUR_WEIGHT * np.log(own / around).clip(-COLOUR_LIMIT, COLOUR_LIMIT)
        # Or scenery of an object's colours would be an object too, wherever it stood.
        beside = np.minimum(cv2.blur(inside, (max(1, round(BESIDE * belief.shape[1])),) * 2) / FILLED, 1)
        vote = votes.astype(f32)[codes]
        return np.asarray(np.log(odds) + np.minimum(vote, vote * (APART + (1 - APART) * beside)), f32)
