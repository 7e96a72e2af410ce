"""A first background reference, from samples of the footage that may all show objects."""

from itertools import pairwise

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.reference import BLACK

DIFFERENT = 14  # grey levels, summed over Y, U and V, that mark a pixel as showing something else
SMALLEST_PATCH = 60  # pixels
SEAM_RATIO = 0.7  # a sample replaces a patch if its seam is at most this strong beside the reference's
PASSING_SHARE = 0.3  # of a patch that may differ again in the next sample
MAD_TO_MEAN = 1.3  # the mean absolute deviation of camera noise, over its median one


def _median(samples: Bytes) -> Bytes:
    """The median along the first axis, a bit at a time: several times faster than sorting each pixel."""
    result = np.zeros(samples.shape[1:], np.uint8)
    for bit in range(7, -1, -1):
        trial = result | np.uint8(1 << bit)
        reached = (samples >= trial).view(np.uint8).sum(0, dtype=np.uint8)
        result |= (reached > len(samples) // 2).view(np.uint8) * np.uint8(1 << bit)
    return result


def _distance(first: Bytes, second: Bytes) -> Bytes:
    y, u, v = (cv2.absdiff(a, b) for a, b in zip(first, second, strict=True))
    return np.asarray(cv2.add(y, cv2.add(u, v)), np.uint8)


def _edges(planes: Bytes) -> Bytes:
    spans = np.array([cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) for plane in planes])
    return np.asarray(cv2.add(spans[0], cv2.add(spans[1], spans[2])), np.uint8)


def _lit_like(sample: Bytes, first: Bytes) -> Bytes:
    sparse, target = (np.maximum(planes[0, ::8, ::8] - BLACK, 1) for planes in (sample, first))
    gain = float(np.median(target / sparse))
    return np.array([cv2.convertScaleAbs(sample[0], alpha=gain, beta=float(BLACK) * (1 - gain)), *sample[1:]])


def _remove_sitters(reference: Bytes, samples: Bytes) -> None:
    """Patch the places where something stayed for most of the samples, and so won the median.

    Where a sample differs, the picture that has an edge all round the difference is the one with the object.
    """
    square, edges = np.ones((3, 3), np.uint8), _edges(reference)
    for sample, following in pairwise(samples):
        differs = (cv2.blur(_distance(sample, reference), (3, 3)) > DIFFERENT).view(np.uint8)
        differs = np.asarray(cv2.morphologyEx(differs, cv2.MORPH_CLOSE, square, iterations=2), np.uint8)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(differs)
        seam = np.flatnonzero(differs > cv2.erode(differs, square, iterations=2))
        ours, theirs = (np.bincount(labels.ravel()[seam], e.ravel()[seam], count) for e in (edges, _edges(sample)))
        better = (theirs < SEAM_RATIO * ours) & (stats[:, cv2.CC_STAT_AREA] >= SMALLEST_PATCH)
        if better.any():
            # What is behind a sitter stays as it is. A passing object that blends in does not.
            passing = np.bincount(labels[_distance(sample, following) > DIFFERENT], minlength=count)
            better &= passing < PASSING_SHARE * stats[:, cv2.CC_STAT_AREA]
        if better.any():
            np.copyto(
                reference,
                sample,
                where=cv2.dilate(better.take(np.asarray(labels, np.int32)).view(np.uint8), square).view(bool),
            )
            edges = _edges(reference)


def prime(pictures: list[Bytes]) -> Floats:
    """A model for `isoline.numerics.reference`, from up to 255 aligned pictures, lit like the first."""
    samples = np.array([_lit_like(picture, pictures[0]) for picture in pictures])
    reference = _median(samples)
    deviations = np.empty_like(samples)
    for sample, out in zip(samples, deviations, strict=True):
        luma, u, v = sample.astype(np.int16) - reference
        across, down = (abs(np.diff(luma, axis=axis)) for axis in (1, 0))
        texture = np.zeros_like(luma)
        texture[:, 1:-1] = np.minimum(across[:, 1:], across[:, :-1])
        texture[1:-1] += np.minimum(down[1:], down[:-1])
        out[0], out[1], out[2] = abs(luma), np.minimum(abs(u) + abs(v), 255), np.minimum(texture, 255)
    spreads = [cv2.blur(MAD_TO_MEAN * plane.astype(f32), (3, 3)) for plane in _median(deviations)]
    _remove_sitters(reference, samples)
    return np.array([*reference, *spreads], f32)
