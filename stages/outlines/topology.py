"""How the fused method's level sets start, jump, split and join."""

import cv2
import numpy as np

from isoline.numerics.assignment import best_pairs
from isoline.numerics.compiled import Bytes, Ints
from isoline.numerics.lockstep import parts_of
from isoline.numerics.looks import BINS, unlikeness
from isoline.numerics.pieces import pieces
from isoline.numerics.template import PHI
from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.outlines.templates import Templates

YOUNG_SECONDS = 0.5  # for which a level set may still be coming into view, and so grow by any amount
SLIVER = 2  # pixels: a line this thin along the border is an artefact of capture, or too little to outline
MINOR = 0.25  # a level set that loses less than this share of itself is still sure what it follows
JUMP = 8.0  # sizes that a thing may be from where it was expected in its second frame; half as many later
JUMP_WORTH, JUMP_SIZE, JUMP_PLACE = 0.4, 0.15, 0.1  # the unlikeness allowed, and what size and distance add to it
SQUARE = np.ones((3, 3), np.uint8)


def explain(every: Templates, seeds: Bytes, owners: Ints, smallest: int) -> bool:
    """Give each patch that is out of all reach to the level set that it touches, or to a new one. True if any was."""
    if np.count_nonzero(free := seeds & (owners == 0)) < smallest:
        return False
    labels, stats = pieces(free, smallest)
    for number, (left, top, right, bottom, area) in enumerate(stats.tolist(), 1):
        box = BoxXYWH.between(left, top, right, bottom)
        if min(box[2:]) <= SLIVER and not every.is_inside(box):
            continue
        rim = np.s_[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1]
        beside = cv2.dilate((labels[rim] == number).view(np.uint8), SQUARE) * seeds[rim]
        votes = np.bincount(owners[rim][beside > 0], minlength=2)[1:]
        mask, host = (labels[top:bottom, left:right] == number).view(np.uint8), int(votes.argmax())
        if votes[host] and not (state := every[host])["guided"]:
            grown = state["age"] * every.step > YOUNG_SECONDS and every.is_inside(every.box(host))
            if not grown or area <= state["usual"]:
                every.adopt(host, mask, left, top)
                continue
        every.start(mask, left, top)
    return len(stats) > 0


def follow_jumps(every: Templates) -> None:
    """A small, fast thing does not overlap itself. Carry its key on to a like one that has just started."""
    sets, step = every.sets, every.step
    if not (step and len(gone := np.flatnonzero(sets["unseen"] == step))):
        return
    if not len(new := np.flatnonzero(sets["visible"] & ~sets["carried"] & ~sets["guided"])):
        return
    centres, shifts = sets["x"] + 1j * sets["y"], sets["dx"] + 1j * sets["dy"]
    moved = centres[new, None] - (centres - shifts)[gone]
    far = abs(moved - shifts[gone]) / np.sqrt(sets["usual"][gone]) / np.where(sets["age"][gone] < 2, JUMP, JUMP / 2)
    colours = [
        every.counts[some, :3].reshape(len(some), 1, -1, BINS, every.counts.shape[2] // BINS).sum(4)
        for some in (new, gone)
    ]
    sizes = abs(np.log(sets["usual"][new, None] / sets["usual"][gone]))
    worth = JUMP_WORTH - unlikeness(*colours) - JUMP_SIZE * sizes - JUMP_PLACE * far
    for row, column in best_pairs(np.where((far < 1) & ~sets["guided"][gone], worth, 0)):
        state, old, shift = sets[new[row]], sets[gone[column]], moved[row, column]
        state["key"], state["age"], state["real"], state["carried"] = old["key"], old["age"] + 1, old["real"], True
        state["dx"], state["dy"], state["vx"], state["vy"] = (
            shift.real,
            shift.imag,
            shift.real / step,
            shift.imag / step,
        )
        old["key"] = 0


def join(every: Templates, place: int, host: int) -> bool:
    """Take a piece into its object's level set, if they touch."""
    piece, whole = every[place], every[host]
    mask = (every.template(place)[PHI] > 0).view(np.uint8)
    x, y = piece["left"] - whole["left"], piece["top"] - whole["top"]
    theirs = every.template(host)[PHI, max(y, 0) :, max(x, 0) :]
    around = cv2.dilate(mask, SQUARE, iterations=2)[max(-y, 0) :, max(-x, 0) :][: len(theirs), : theirs.shape[1]]
    if not (theirs[: len(around), : around.shape[1]][around > 0] > 0).any():
        return False
    x, y, width, height = cv2.boundingRect(mask)
    every.adopt(host, mask[y : y + height, x : x + width], piece["left"] + x, piece["top"] + y)
    whole["usual"], whole["parts"] = max(whole["usual"], whole["area"] + piece["area"]), 0
    return True


def split(every: Templates, place: int, smallest: int) -> None:
    """Give each part that has come away a level set of its own."""
    old, template = every[place].copy(), every.template(place)
    labels, stats, areas = parts_of(template, old["whole"], smallest)
    main = int(areas.argmax())
    if not (others := [i for i in np.flatnonzero(areas).tolist() if i != main]):
        return
    visible, leaving = template[PHI] > 0, np.zeros(len(areas) + 1, np.uint8)
    leaving[np.add(others, 1)] = 1
    every.erase(place, (cv2.dilate(leaving[labels], SQUARE) > 0) & (labels != main + 1))
    for i in others:
        left, top, right, bottom, _ = stats[i].tolist()
        window = np.s_[top:bottom, left:right]
        mask = ((labels[window] == i + 1) & visible[window]).view(np.uint8)
        part = every[every.start(mask, old["left"] + left, old["top"] + top)]
        part["parent"], part["vx"], part["vy"] = old["key"], old["vx"], old["vy"]
    state = every[place]
    left, top, right, bottom, state["whole"] = stats[main]
    state["x"], state["y"] = old["left"] + (left + right) / 2, old["top"] + (top + bottom) / 2
    state["usual"] = min(old["usual"], state["whole"])
    if areas[main] < (1 - MINOR) * areas.sum():
        every.rekey(place)
