"""The usual figures of each field."""

import numpy as np
from scipy.optimize import linear_sum_assignment

UNSCORED = 255


def mask_counts(found, label):
    """Pixels that are right, found and real."""
    found, real = found & (label != UNSCORED), label == 1
    return np.count_nonzero(found & real), np.count_nonzero(found), np.count_nonzero(real)


def f_measure(counts):
    right, found, real = np.sum(counts, 0)
    return 2 * right / (found + real)


def mean_iou(counts):
    return np.mean([right / (found + real - right) if found + real else 1 for right, found, real in counts])


def _overlaps(a, b):
    first, last = np.maximum(a[:, None, :2], b[:, :2]), np.minimum((a[:, :2] + a[:, 2:])[:, None], b[:, :2] + b[:, 2:])
    shared = np.prod(np.maximum(last - first, 0), 2)
    return shared / (np.prod(a[:, 2:], 1)[:, None] + np.prod(b[:, 2:], 1) - shared)


def idf1_and_mota(truth, found):
    """From rows of frame, id, left, top, width and height. Boxes match at IoU 0.5."""
    found = found[found[:, 0] <= truth[:, 0].max()]
    together = np.zeros((int(truth[:, 1].max()) + 1, int(found[:, 1].max(initial=0)) + 1))
    last, current, matches, switches = {}, {}, 0, 0
    for frame in np.unique(truth[:, 0]):
        a, b = truth[truth[:, 0] == frame], found[found[:, 0] == frame]
        real_ids, found_ids, overlap = a[:, 1].astype(int), b[:, 1].astype(int), _overlaps(a[:, 2:6], b[:, 2:6])
        close = overlap >= 0.5
        together[np.ix_(real_ids, found_ids)] += close
        goes_on = np.array([current.get(key, -1) for key in real_ids])[:, None] == found_ids
        pairs = zip(*linear_sum_assignment(close * (overlap + 1000 * goes_on), maximize=True), strict=True)
        current = {real_ids[i]: found_ids[j] for i, j in pairs if close[i, j]}
        matches += len(current)
        switches += sum(last.get(key, match) != match for key, match in current.items())
        last |= current
    idf1 = 2 * together[linear_sum_assignment(together, maximize=True)].sum() / (len(truth) + len(found))
    return idf1, (2 * matches - len(found) - switches) / len(truth)


def _confusion(labels, truth):
    return np.histogram2d(labels.ravel(), np.unique(truth, return_inverse=True)[1].ravel(), 4, [[0, 4], [0, 4]])[0]


def accuracy(labels, truth):
    table = _confusion(labels, truth)
    return table[linear_sum_assignment(table, maximize=True)].sum() / truth.size


def best_iou(labels, truth):
    table = _confusion(labels, truth)
    return max(row[1] / (row[0] + table[:, 1].sum()) for row in table)
