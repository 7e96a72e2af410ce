"""Fitting several bodies to one silhouette, in which they may lie over each other.

A body is an egg. Its shape is half its length, half its width and its taper; its pose is its centroid's x and y, and
the angle of its axis. All are in pixels of the silhouette.
"""

import math

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import Floats, clamp, helper, kernel

Doubles = NDArray[np.float64]

LEAST_EDGE = 1.0  # pixels: the width of a body's soft edge
RIM = 4  # pixels round a silhouette, in which a body that sticks out is seen to. No centroid is there
OUTSIDE = 0.3  # the weight of a pixel beyond the picture: a body may be there, but must not hide there for nothing
ANCHORING = 0.02  # the weight of the expected pose beside the outline's. It decides where the silhouette does not
DAMPING = 0.05  # likewise of the pose so far, so that a body of which little shows does not leap


@helper
def _depth(dx: float, dy: float, cos: float, sin: float, shape: Doubles) -> tuple[float, float, float]:
    """About how far a point is inside a body, given from its centroid; and the x and y of the way out."""
    along = (dx * cos + dy * sin) / shape[0] + shape[2] / 4
    wide = shape[1] * max(1 + shape[2] * clamp(along, -1.0, 1.0), 0.3)
    across = (dy * cos - dx * sin) / wide
    radius = math.sqrt(along * along + across * across) + 1e-6
    u, v = (along - across * across * shape[1] * shape[2] / wide) / shape[0], across / wide
    inverse = 1 / (math.sqrt(u * u + v * v) + 1e-6 / wide)
    return (1 - radius) * radius * inverse, (u * cos - v * sin) * inverse, (u * sin + v * cos) * inverse


@helper
def _window(pose: Doubles, shape: Doubles, margin: float, picture: Floats) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the pixels within a margin of a body."""
    cos, sin = abs(math.cos(pose[2])), abs(math.sin(pose[2]))
    long, wide = shape[0] * (1 + abs(shape[2]) / 4), shape[1] * (1 + abs(shape[2]) / 2)
    across, down = long * cos + wide * sin + margin, long * sin + wide * cos + margin
    right, bottom = min(int(pose[0] + across) + 1, picture.shape[1]), min(int(pose[1] + down) + 1, picture.shape[0])
    return max(int(pose[0] - across), 0), max(int(pose[1] - down), 0), right, bottom


@helper
def _covering(depth: float, soft: float) -> tuple[float, float]:
    """How much of a pixel at that depth a body covers, and the slope of that."""
    t = clamp(depth / soft, -1.0, 1.0)
    return 0.5 + t * (0.75 - 0.25 * t * t), 0.75 * (1 - t * t) / soft


@helper
def _uncovered(poses: Doubles, shapes: Doubles, edge: float, out: Floats) -> None:
    """The share of each pixel that no body covers. One that two cover is just covered, so they may overlap."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = 1
    for i in range(len(poses)):
        cos, sin, soft = math.cos(poses[i, 2]), math.sin(poses[i, 2]), max(edge * shapes[i, 1], LEAST_EDGE)
        left, top, right, bottom = _window(poses[i], shapes[i], soft, out)
        for y in range(top, bottom):
            for x in range(left, right):
                out[y, x] *= 1 - _covering(_depth(x - poses[i, 0], y - poses[i, 1], cos, sin, shapes[i])[0], soft)[0]


@helper
def _gather(cover: Floats, uncovered: Floats, pose: Doubles, shape: Doubles, soft: float, system: Doubles) -> None:
    """Add up one body's normal equations. Its turn is measured by how far its tip moves."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    left, top, right, bottom = _window(pose, shape, soft, cover)
    for y in range(top, bottom):
        for x in range(left, right):
            if uncovered[y, x] > 0:
                dx, dy = x - pose[0], y - pose[1]
                depth, out_x, out_y = _depth(dx, dy, cos, sin, shape)
                covered, slope = _covering(depth, soft)
                if 0 < covered < 0.999:
                    slope *= uncovered[y, x] / (1 - covered)  # it counts only where no other body is
                    slopes = slope * out_x, slope * out_y, slope * (dx * out_y - dy * out_x) / shape[0]
                    weight = 1.0 if cover[y, x] >= 0 else OUTSIDE
                    for row in range(3):
                        system[row, 3] += weight * slopes[row] * (max(cover[y, x], 0) - 1 + uncovered[y, x])
                        for column in range(3):
                            system[row, column] += weight * slopes[row] * slopes[column]


@helper
def _solve(system: Doubles) -> None:
    """Gauss-Jordan elimination of a positive definite system, whose last column becomes the answer."""
    for row in range(3):
        pivot = system[row, row]
        for column in range(4):
            system[row, column] /= pivot
        for other in range(3):
            factor = system[other, row] * (other != row)
            for column in range(4):
                system[other, column] -= factor * system[row, column]


@kernel
def fit_bodies(cover: Floats, poses: Doubles, shapes: Doubles, edges: Doubles, bare: Floats) -> float:
    """Move the poses, in place, until the bodies' union is most like the silhouette, by Gauss-Newton steps.

    `cover` is from 0 to 1, or -1 outside the picture. `edges` has the width of
    their soft edges for each step, in half widths: a wide one draws a body from further off.
    Sets `bare` to what the bodies leave uncovered, and returns the area on which they and the silhouette disagree.
    """
    system, expected = np.empty((3, 4)), poses.copy()
    for edge in edges:
        _uncovered(poses, shapes, edge, bare)
        for i in range(len(poses)):
            soft = max(edge * shapes[i, 1], LEAST_EDGE)
            system.fill(0.0)
            _gather(cover, bare, poses[i], shapes[i], soft, system)
            outline = 1.2 * shapes[i, 0] / soft  # about what a whole one weighs
            for row in range(3):
                unit = shapes[i, 0] if row == 2 else 1.0
                system[row, row] += (ANCHORING + DAMPING) * outline
                system[row, 3] += ANCHORING * outline * (expected[i, row] - poses[i, row]) * unit
            _solve(system)
            for row in range(3):
                step = clamp(system[row, 3], -2 * shapes[i, 1], 2 * shapes[i, 1])
                poses[i, row] += step / shapes[i, 0] if row == 2 else step
            for axis in range(2):
                poses[i, axis] = clamp(poses[i, axis], float(RIM), cover.shape[1 - axis] - 1.0 - RIM)
    _uncovered(poses, shapes, 0.0, bare)
    misfit = 0.0
    for y in range(cover.shape[0]):
        for x in range(cover.shape[1]):
            error, weight = max(cover[y, x], 0) - 1 + bare[y, x], 1.0 if cover[y, x] >= 0 else OUTSIDE
            bare[y, x], misfit = max(error, 0.0), misfit + weight * error * error
    return misfit


@kernel
def body_levels(cover: Floats, poses: Doubles, shapes: Doubles) -> Floats:
    """For each body, a picture that is positive on its part of the silhouette: where it lies, or is the nearest.

    What is further than half its length from a body is none of it.
    """
    levels = np.full((len(poses), *cover.shape), -0.5, np.float32)
    best, second = np.full(cover.shape, -1e9, np.float32), np.full(cover.shape, -1e9, np.float32)
    for sweep in range(2):
        for i in range(len(poses)):
            cos, sin = math.cos(poses[i, 2]), math.sin(poses[i, 2])
            left, top, right, bottom = _window(poses[i], shapes[i], shapes[i, 0] + 1, cover)
            for y in range(top, bottom):
                for x in range(left, right):
                    if cover[y, x] <= 0:
                        continue
                    if sweep == 0:
                        levels[i, y, x] = _depth(x - poses[i, 0], y - poses[i, 1], cos, sin, shapes[i])[0]
                        second[y, x] = max(second[y, x], min(best[y, x], levels[i, y, x]))
                        best[y, x] = max(best[y, x], levels[i, y, x])
                    else:
                        rival = clamp(second[y, x] if levels[i, y, x] == best[y, x] else best[y, x], -shapes[i, 0], 0.0)
                        levels[i, y, x] = min(cover[y, x] - 0.5, (levels[i, y, x] - rival) / 2)
    return levels
