"""Telling an object's motion from the camera's."""

from functools import lru_cache

import cv2
import numpy as np

from isoline.numerics.compiled import Floats, f32
from isoline.numerics.flow import mismatch

FIT_STRIDE, FIT_ROUNDS = 8, 8
# A residual counts as half moving at the largest of: this many median residuals; this share of the
# 98th percentile, since flow spills out of fast objects; and this many pixels a frame.
MEDIANS, TOP_SHARE, SLOWEST = 2.0, 0.35, 0.15
# Grey levels by which a pixel's own flow must beat the camera's for full belief. With none, half is left.
CLEARLY_BETTER = 5.0
# Belief lost at the border, where flow is least sure and near things pass fastest.
BORDER_DOUBT = 0.8

COLOUR_BINS = 16
CHROMA_STEP = 3  # levels in a bin: most colours are pale
BIN_SIGMA = 0.4  # bins: the Parzen window
RAREST = 2e-4  # added to each bin's share, so that a colour seen in a few pixels proves little
COLOUR_WEIGHT, COLOUR_LIMIT = 1.4, 3.0  # against the belief, since colour has the sharper edges; and nats at most
LEAST_BELIEF = 0.03  # each way, so that colour can overturn the flow
NEAR = 0.2  # of the picture's width: the surroundings whose colours an object's are compared with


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


def independence(picture: Floats, other: Floats, flow: Floats) -> Floats:
    """The belief, from 0 to 1, that each pixel moves otherwise than the camera would move it."""
    expected = camera_flow(flow)
    residual = np.hypot(*(flow - expected))
    median, top = np.percentile(residual[::2, ::2], [50, 98])
    half = f32(max(MEDIANS * median, TOP_SHARE * top, SLOWEST))
    belief = residual**2 / (residual**2 + half**2) * (0.5 + 0.5 * advantage(picture, other, flow, expected))
    return np.asarray(belief * (1 - BORDER_DOUBT * np.square(np.square(outness(*residual.shape)))), f32)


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
        return np.asarray(np.log(odds) + votes.astype(f32)[codes], f32)
