"""A first background reference, from samples of the footage that may all show objects."""

from itertools import compress

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.numerics.lighting import recoloured
from isoline.numerics.pieces import pieces
from isoline.numerics.reference import BLACK

DIFFERENT = 14  # grey levels, summed over Y, U and V, that mark a pixel as showing something else
SMALLEST_PATCH = 60  # pixels
SEAM_RATIO = 0.7  # a sample replaces a patch if its seam is at most this strong beside the reference's
PASSING_SHARE = 0.3  # of a patch that may differ again in the next sample
SEAMLESS = 0.3  # the seam that needs no second sample
IN_FOCUS = 0.85  # of the reference's edges that a sample must have
RELIT_SHARE = 0.6  # of a sample that differs if its light is another
FLOOR_STRIDE, FLOOR_SPAN = 4, 25  # the floor's level is the median of so many pixels each way, so far apart
SHUFFLE, SHUFFLING_SHARE = 0.1, 0.15  # of its size and area, by which a shuffler moves, in this share of the samples
SQUARE = np.ones((3, 3), np.uint8)
MAD_TO_MEAN = 1.3  # the mean absolute deviation of camera noise, over its median one


def median_of(samples: Bytes) -> Bytes:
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
    spans = np.array([cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, SQUARE) for plane in planes])
    return np.asarray(cv2.add(spans[0], cv2.add(spans[1], spans[2])), np.uint8)


def _lit_like(sample: Bytes, first: Bytes) -> Bytes:
    sparse, target = (np.maximum(planes[0, ::8, ::8] - BLACK, 1) for planes in (sample, first))
    gain = float(np.median(target / sparse))
    return np.array([cv2.convertScaleAbs(sample[0], alpha=gain, beta=float(BLACK) * (1 - gain)), *sample[1:]])


def _remove_sitters(reference: Bytes, samples: Bytes) -> None:
    """Patch the places where something stayed for most of the samples, and so won the median.

    Where a sample differs, the picture that has an edge all round the difference is the one with the object.
    """
    edges = _edges(reference)
    for index, sample in enumerate(samples):
        differs = (cv2.blur(_distance(sample, reference), (3, 3)) > DIFFERENT).view(np.uint8)
        if cv2.countNonZero(differs) > RELIT_SHARE * differs.size:
            continue
        if cv2.mean(own := _edges(sample))[0] < IN_FOCUS * cv2.mean(edges)[0]:
            continue  # it is out of focus, which takes the edges off everything
        differs = np.asarray(cv2.morphologyEx(differs, cv2.MORPH_CLOSE, SQUARE, iterations=2), np.uint8)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(differs)
        seam = np.flatnonzero(differs > cv2.erode(differs, SQUARE, iterations=2))
        ours, theirs = (np.bincount(labels.ravel()[seam], e.ravel()[seam], count) for e in (edges, own))
        better = (theirs < SEAM_RATIO * ours) & (stats[:, cv2.CC_STAT_AREA] >= SMALLEST_PATCH)
        if better.any():
            # What is behind a sitter stays as it is. A passing object that blends in does not, and leaves some seam.
            other = samples[index + 1 if index + 1 < len(samples) else index - 1]
            passing = np.bincount(labels[_distance(sample, other) > DIFFERENT], minlength=count)
            better &= (passing < PASSING_SHARE * stats[:, cv2.CC_STAT_AREA]) | (theirs < SEAMLESS * ours)
        if better.any():
            patches = cv2.dilate(better.take(np.asarray(labels, np.int32)).view(np.uint8), SQUARE)
            np.copyto(reference, sample, where=patches.view(bool))
            edges = _edges(reference)


def _remove_shufflers(reference: Bytes, samples: Bytes) -> None:
    """Paint out what stands on a plain floor and moves to and fro, but never far enough to show what is under it.

    It is a patch that is lighter or darker than all round it. It keeps its area while its centre moves, which a
    fixture does not do when it is blurred or lit, or when things pass it.
    """
    luma = reference[0]
    floor = cv2.resize(cv2.medianBlur(luma[::FLOOR_STRIDE, ::FLOOR_STRIDE], FLOOR_SPAN), luma.shape[::-1])
    for sign in (1, -1):
        labels, stats = pieces((sign * (luma.astype(np.int16) - floor) > 2 * DIFFERENT).view(np.uint8), SMALLEST_PATCH)
        for number, (left, top, right, bottom, area) in enumerate(stats.tolist(), 1):
            margin = 2 + int(area**0.5 / 2)
            window = np.s_[..., max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin]
            if max(right - left, bottom - top) > FLOOR_STRIDE * FLOOR_SPAN:
                continue
            patch, ground = labels[window] == number, floor[window].astype(np.int16)
            depth = sign * (luma[window] - ground)
            covered = sign * (samples[:, 0][window] - ground) > np.median(depth[patch]) / 2
            areas, places = covered.sum((1, 2)) + 1e-6, np.indices(patch.shape)
            centres = np.einsum("nyx,cyx->nc", covered, places) / areas[:, None]
            moved = np.hypot(*(centres - np.median(centres, 0)).T) > 1 + SHUFFLE * area**0.5
            whole = abs(np.log(areas / np.median(areas))) < SHUFFLE
            left_free = (patch & ~covered).sum((1, 2)) > SHUFFLE * area
            around = cv2.dilate(patch.view(np.uint8), SQUARE, iterations=2)
            plain = np.percentile(abs(depth[around == 0]), 90) < np.median(depth[patch]) / 3
            if plain and (moved & whole & left_free).mean() > SHUFFLING_SHARE:
                for plane in reference:
                    plane[window] = cv2.inpaint(plane[window], around, 3, cv2.INPAINT_TELEA)


def prime(pictures: list[Bytes], near: int | None = None) -> Floats:
    """A model for `isoline.numerics.reference`, from up to 255 aligned pictures, lit like the first.

    Those after the first `near` are from much later, and only show what is behind things that have left by then.
    """
    alike = [not recoloured(picture, pictures[0], np.zeros_like(picture[0])) for picture in pictures]
    every = np.array([_lit_like(picture, pictures[0]) for picture in compress(pictures, alike)])
    samples = every[: sum(alike[:near])]
    reference = median_of(samples)
    deviations = np.empty_like(samples)
    for sample, out in zip(samples, deviations, strict=True):
        luma, u, v = sample.astype(np.int16) - reference
        across, down = (abs(np.diff(luma, axis=axis)) for axis in (1, 0))
        texture = np.zeros_like(luma)
        texture[:, 1:-1] = np.minimum(across[:, 1:], across[:, :-1])
        texture[1:-1] += np.minimum(down[1:], down[:-1])
        out[0], out[1], out[2] = abs(luma), np.minimum(abs(u) + abs(v), 255), np.minimum(texture, 255)
    spreads = [cv2.blur(MAD_TO_MEAN * plane.astype(f32), (3, 3)) for plane in median_of(deviations)]
    median = reference.copy()
    _remove_sitters(reference, every)
    _remove_shufflers(reference, every)
    if (patched := cv2.dilate(_distance(median, reference), SQUARE, iterations=2) > DIFFERENT).any():
        for spread in spreads:  # which is the sitter's there
            spread[patched] = np.minimum(spread[patched], 2 * np.median(spread[::4, ::4]))
    return np.array([*reference, *spreads], f32)
