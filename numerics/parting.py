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
def _layers(poses: Doubles, shapes: Doubles, edge: float, layers: Floats) -> None:
    """For each body and pixel: how much it covers, and how that changes with each number of its pose."""
    for i in range(len(poses)):
        cos, sin, soft = math.cos(poses[i, 2]), math.sin(poses[i, 2]), max(edge * shapes[i, 1], LEAST_EDGE)
        long, wide = shapes[i, 0] * (1 + abs(shapes[i, 2]) / 4) + soft, 1.3 * shapes[i, 1] + soft
        for y in range(layers.shape[1]):
            for x in range(layers.shape[2]):
                dx, dy = x - poses[i, 0], y - poses[i, 1]
                covered = slope = out_x = out_y = 0.0
                if abs(dx * cos + dy * sin) < long and abs(dy * cos - dx * sin) < wide:
                    depth, out_x, out_y = _depth(dx, dy, cos, sin, shapes[i])
                    t = clamp(depth / soft, -1.0, 1.0)
                    covered, slope = 0.5 + t * (0.75 - 0.25 * t * t), 0.75 * (1 - t * t) / soft
                layers[i, y, x, 0], layers[i, y, x, 1], layers[i, y, x, 2] = covered, slope * out_x, slope * out_y
                layers[i, y, x, 3] = slope * (dx * out_y - dy * out_x) / shapes[i, 0]


@helper
def _uncovered(layers: Floats, y: int, x: int, but: int) -> float:
    """The share of a pixel that no body covers, leaving one out of account."""
    share = 1.0
    for i in range(len(layers)):
        share *= 1.0 if i == but else 1 - layers[i, y, x, 0]
    return share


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

    `cover` is from 0 to 1, or -1 outside the picture, where a body may be or not. `edges` has the width of
    their soft edges for each step, in half widths: a wide one draws a body from further off.
    Sets `bare` to what the bodies leave uncovered, and returns the area on which they and the silhouette disagree.
    """
    height, width = cover.shape
    layers, system, expected = np.empty((len(poses), height, width, 4), np.float32), np.empty((3, 4)), poses.copy()
    for edge in edges:
        _layers(poses, shapes, edge, layers)
        for i in range(len(poses)):
            system.fill(0.0)
            for y in range(height):
                for x in range(width):
                    if 0 < layers[i, y, x, 0] < 1 and cover[y, x] >= 0:
                        free = _uncovered(layers, y, x, i)
                        error = cover[y, x] - 1 + free * (1 - layers[i, y, x, 0])
                        for row in range(3):
                            slope = free * layers[i, y, x, 1 + row]
                            system[row, 3] += slope * error
                            for column in range(3):
                                system[row, column] += slope * free * layers[i, y, x, 1 + column]
            outline = 1.2 * shapes[i, 0] / max(edge * shapes[i, 1], LEAST_EDGE)  # about what a whole one weighs
            for row in range(3):
                unit = shapes[i, 0] if row == 2 else 1.0  # a turn goes by how far the tip moves
                system[row, row] += (ANCHORING + DAMPING) * outline
                system[row, 3] += ANCHORING * outline * (expected[i, row] - poses[i, row]) * unit
            _solve(system)
            for row in range(3):
                step = clamp(system[row, 3], -2 * shapes[i, 1], 2 * shapes[i, 1])
                poses[i, row] += step / shapes[i, 0] if row == 2 else step
    _layers(poses, shapes, 0.0, layers)
    misfit = 0.0
    for y in range(height):
        for x in range(width):
            if cover[y, x] >= 0:
                error = cover[y, x] - 1 + _uncovered(layers, y, x, -1)
                bare[y, x], misfit = max(error, 0.0), misfit + error * error
    return misfit


@kernel
def body_levels(cover: Floats, poses: Doubles, shapes: Doubles) -> Floats:
    """For each body, a picture that is positive on its part of the silhouette: where it lies, or is the nearest."""
    count, (height, width) = len(poses), cover.shape
    levels, depths = np.empty((count, height, width), np.float32), np.empty(count)
    for y in range(height):
        for x in range(width):
            for i in range(count):
                dx, dy, angle = x - poses[i, 0], y - poses[i, 1], poses[i, 2]
                depths[i] = _depth(dx, dy, math.cos(angle), math.sin(angle), shapes[i])[0] if cover[y, x] > 0 else 0
            for i in range(count):
                rival = -shapes[i, 0]  # what is further than that from every body is none of theirs
                for j in range(count):
                    rival = rival if j == i else max(rival, depths[j])
                levels[i, y, x] = min(max(cover[y, x], 0) - 0.5, (depths[i] - min(rival, 0)) / 2 + (cover[y, x] <= 0))
    return levels
