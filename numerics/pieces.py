"""Connected pieces of a mask. Works on runs, since masks here are mostly empty: OpenCV visits every pixel."""

import numpy as np

from isoline.numerics.compiled import Bytes, Floats, Ints, helper, hidden_one, kernel

CHUNK = 32  # pixels skipped at once where all are empty
LEFT, TOP, RIGHT, BOTTOM, AREA = range(5)


@helper
def _root(parents: Ints, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def pieces(mask: Bytes, smallest: int) -> tuple[Ints, Ints]:
    """Label the 8-connected pieces of at least `smallest` pixels from 1, in reading order.

    Returns the labels, and a row of left, top, right, bottom and area for each piece.
    """
    height, width = mask.shape
    runs = np.empty((height * (width // 2 + 1), 3), np.int32)
    parents, count, previous = np.empty(len(runs), np.int32), 0, 0
    for y in range(height):
        row, first, x = mask[y], count, 0
        while x < width:
            if x + CHUNK <= width:
                found = np.uint8(0)
                for i in range(CHUNK):
                    found |= row[np.uint64(x + i)]
                if not found:
                    x += CHUNK
                    continue
            while x < width and not row[x]:
                x += 1
            start = x
            while x < width and row[x]:
                x += 1
            if start < x:
                runs[count, 0], runs[count, 1], runs[count, 2], parents[count] = y, start, x, count
                while previous < first and runs[previous, 2] < start:
                    previous += 1
                above = previous
                while above < first and runs[above, 1] <= x:
                    a, b = _root(parents, above), _root(parents, count)
                    parents[max(a, b)] = min(a, b)
                    above += 1
                count += 1
        previous = first
    areas, numbers = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for run in range(count):
        areas[_root(parents, run)] += runs[run, 2] - runs[run, 1]
    labels, stats, kept = np.zeros((height, width), np.int32), np.empty((count, 5), np.int32), 0
    for run in range(count):
        root, y, start, end = _root(parents, run), runs[run, 0], runs[run, 1], runs[run, 2]
        if areas[root] >= smallest:
            if root == run:
                kept += 1
                numbers[run] = kept
                stats[kept - 1, LEFT], stats[kept - 1, TOP], stats[kept - 1, RIGHT] = start, y, end
            stat = stats[numbers[root] - 1]
            stat[LEFT], stat[RIGHT] = min(stat[LEFT], start), max(stat[RIGHT], end)
            stat[BOTTOM], stat[AREA] = y + 1, areas[root]
            for x in range(start, end):
                labels[y, x] = numbers[root]
    return labels, stats[:kept]


@kernel
def active_tiles(log_odds: Floats, least: np.float32, tile: int) -> Bytes:
    """Mark the tiles that hold a 2 x 2 clump of odds above `least`, and their neighbours."""
    height, width = log_odds.shape
    rows, columns = (height + tile - 1) // tile, (width + tile - 1) // tile
    out, clumps = np.zeros((rows, columns), np.uint8), np.empty(width, np.uint8)
    pairs = np.empty(width, np.uint8)
    shifted = pairs[hidden_one(log_odds) :]
    for row in range(rows):
        for x in range(width):
            clumps[x] = 0
        for y in range(row * tile, min((row + 1) * tile, height - 1)):
            for x in range(width):
                pairs[x] = (log_odds[y, x] > least) & (log_odds[y + 1, x] > least)
            for x in range(width - 1):
                clumps[x] |= pairs[x] & shifted[x]
        for column in range(columns):
            found = np.uint8(0)
            for x in range(column * tile, min((column + 1) * tile, width)):
                found |= clumps[np.uint64(x)]
            for near in range(max(0, row - 1), min(rows, row + 2) if found else 0):
                for beside in range(max(0, column - 1), min(columns, column + 2)):
                    out[near, beside] = 1
    return out
