"""All the level sets of a frame, stepped together.

`sets` has a STATE record for each. Their templates lie end to end in `pool`, and `counts` has their histograms.
An object's size, as a length, is the square root of its area. Lengths are in pixels of the grid.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.numerics.competition import absorb, claim, occupy, reserve, settle
from isoline.numerics.compiled import ZERO, Bytes, Floats, Ints, f32, helper, kernel
from isoline.numerics.levelset import LIMIT
from isoline.numerics.pieces import AREA, BOTTOM, LEFT, RIGHT, TOP, pieces
from isoline.numerics.template import (
    LAYERS,
    PHI,
    SEARCH,
    SHAPE,
    locate,
    mark,
    mean_flow,
    pack,
    reframe,
    remember,
    solid_parts,
)

States = NDArray[Any]
_FIELDS = {
    np.int64: (
        "key parent offset"
        " age parts"  # frames in view, and the pieces that could stand alone
        " left top width height"  # the template's window
        " x0 y0 x1 y1"  # round the whole shape
    ),
    np.float64: (
        "x y dx dy vx vy"  # the centre, its shift since the frame before, and its velocity
        " whole area usual covered"  # the shape's area; what is visible; the area of late; the share behind others
        " support activity contrast old_contrast"  # see `occupy`
        " unseen unboxed"  # seconds since it was visible, and since a detector found it
        " gx0 gy0 gx1 gy1 slack"  # that detector's box, carried along, and how far it may stick out
        " favour agreement"  # nats against other level sets; and its overlap with such boxes of late
        " start_x start_y"  # where it was started, if the reference held it then
    ),
    # It was in the frame before; it is held to a box; identity has said so; it has taken in pixels since `reserve_all`.
    np.bool_: "visible carried guided real reshaped",
}
STATE = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names.split()], align=True)
SPARE = 2  # times the room that its templates need, which a new pool has for those that change

REACH, REACH_SHARE = 2.0, 0.08  # pixels, plus a share of its size, by which an outline can grow in a frame
SURROUND = 2  # pixels beyond that, which supply the densities of its surroundings
STIFFNESS, CROWDED_STIFFNESS = 24.0, 200.0  # grey levels for straying one size from where it was expected
POOR_MATCH = 20.0  # grey levels a pixel, past which the flow is asked for a second opinion
CROWDED = 0.05  # the share of its shape behind others, from which it is crowded
OBSCURED, VISIBLE = 0.7, 0.15  # shares of its area under which it is partly hidden, and wholly
LEAST_SUPPORT = -0.5  # nats: under this mean evidence an outline holds only background
NECK, NECK_SHARE = 0.5, 0.3  # see `solid_parts`
FAIRNESS = 2.0  # nats in its bids for each share of its usual area that it lacks, so that lookalikes swallow none
CRUMB_GAP = 0.3  # sizes: a piece too small to stand alone is let go from this far
# Seconds over which each memory forgets: usually, and while other things are in the way.
MEMORIES = np.array([0.12, 1.0, 0.22, 2.0, 0.5, 5.0, 0.3, 0.8, 1.0, 0.15, 1.0])
GROW, SHRINK, DENSITY, VELOCITY, HIDE, RECOLOUR, USUAL = 0, 2, 4, 6, 8, 9, 10
GHOSTLY = 1.3  # sizes that a thing must go to leave its ghost behind


@helper
def reach_of(whole: float) -> float:
    return float(REACH + REACH_SHARE * np.sqrt(whole))


@kernel
def _template(pool: Floats, state: Any) -> Floats:
    size = LAYERS * state.height * state.width
    return pool[state.offset : state.offset + size].reshape(LAYERS, state.height, state.width)


@kernel
def predict(
    sets: States, pool: Floats, planes: Bytes, evidence: Floats, flow: Floats, step: float, loosening: float
) -> Floats:
    """Move each shape to where it fits best, near where its velocity or the flow would put it. Returns a new pool."""
    packed, total = pack(planes, evidence), 0
    for s in sets:
        margin = 2 * (int(reach_of(s.whole)) + SURROUND)
        total += LAYERS * (s.x1 - s.x0 + margin) * (s.y1 - s.y0 + margin)
    fresh, offset = np.empty(SPARE * total, np.float32), 0
    for s in sets:
        template, expected = _template(pool, s), (s.vx * step, s.vy * step)
        stiffness = CROWDED_STIFFNESS if s.covered > CROWDED or s.area < OBSCURED * s.usual else STIFFNESS
        stiffness *= min(1, s.age / 3) / (s.whole + 50)
        dx, dy, cost = locate(template, s.left, s.top, packed, expected, expected, stiffness)
        if s.visible and cost > POOR_MATCH:
            guess = mean_flow(template, s.left, s.top, flow)
            if np.hypot(guess[0] - expected[0], guess[1] - expected[1]) > SEARCH / 4:
                other = locate(template, s.left, s.top, packed, guess, expected, stiffness)
                if other[2] < cost:
                    dx, dy, cost = other
        margin = int(reach_of(s.whole)) + SURROUND
        across, down = s.x0 - margin - s.left, s.y0 - margin - s.top
        s.dx, s.dy, s.carried = dx, dy, True
        s.x0, s.y0, s.x1, s.y1 = s.x0 + dx, s.y0 + dy, s.x1 + dx, s.y1 + dy
        s.gx0, s.gy0, s.gx1, s.gy1 = s.gx0 + dx, s.gy0 + dy, s.gx1 + dx, s.gy1 + dy
        s.unboxed, s.slack = s.unboxed + step, s.slack + loosening * step * np.sqrt(s.whole)
        s.left, s.top, s.offset = s.x0 - margin, s.y0 - margin, offset
        s.width, s.height = s.x1 - s.x0 + 2 * margin, s.y1 - s.y0 + 2 * margin
        reframe(template, across, down, _template(fresh, s))
        offset += LAYERS * s.width * s.height
    return fresh


@kernel
def reserve_all(sets: States, pool: Floats, owners: Ints, bids: Floats, again: bool) -> None:
    """Mark what is within each level set's reach in `owners`, with its place in `sets` counted from 1.

    `again` does only those that have been reshaped.
    """
    for i in range(len(sets)):
        s = sets[i]
        if again and not s.reshaped:
            continue
        s.reshaped = False
        guide = (
            (s.gx0 - s.slack, s.gy0 - s.slack, s.gx1 + s.slack, s.gy1 + s.slack)
            if s.guided
            else (-np.inf, -np.inf, np.inf, np.inf)
        )
        reserve(_template(pool, s), s.left, s.top, reach_of(s.whole), guide, owners, i + 1, bids)


@kernel
def parts_of(template: Floats, whole: float, smallest: int) -> tuple[Ints, Ints, Ints]:
    """The pieces of a shape, hidden parts included, and the visible area of each that can stand alone, or 0.

    A post slides across a passing shape, which outlasts it; a real gap goes with the shape, and wears it away.
    Pieces with nothing visible, and crumbs far from the rest, are erased in place.
    """
    labels, stats = pieces(solid_parts(template, NECK, NECK_SHARE), 1)
    areas = np.zeros(len(stats) + 1, np.int32)
    if len(stats) < 2:
        return labels, stats, areas[1:]
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            areas[labels[y, x]] += template[PHI, y, x] > ZERO
    best = 0
    for i in range(len(stats)):
        best = i if areas[i + 1] > areas[best + 1] else best
    main = stats[best]
    for i in range(len(stats)):
        own = stats[i]
        if i == best or areas[i + 1] >= smallest:
            continue
        gap = max(own[LEFT] - main[RIGHT], main[LEFT] - own[RIGHT], own[TOP] - main[BOTTOM], main[TOP] - own[BOTTOM])
        if gap > CRUMB_GAP * np.sqrt(whole) or (own[AREA] >= smallest and not areas[i + 1]):
            for y in range(own[TOP], own[BOTTOM]):
                for x in range(own[LEFT], own[RIGHT]):
                    if labels[y, x] == i + 1:
                        template[PHI, y, x], template[SHAPE, y, x] = -LIMIT, ZERO
        areas[i + 1] = 0
    return labels, stats, areas[1:]


@kernel
def compete(
    sets: States,
    pool: Floats,
    counts: Floats,
    codes: Bytes,
    planes: Bytes,
    evidence: Floats,
    changes: Floats,
    model: Floats,
    bids: Floats,
    rates: NDArray[np.float64],
    step: float,
    smallest: int,
) -> None:
    """Descend the energy of docs/methods.md, measure each level set, and update what it remembers.

    `rates` are the weights of this frame in each of MEMORIES.
    """
    labels = np.zeros(evidence.shape, np.int32)
    for i in range(len(sets)):
        s = sets[i]
        template = _template(pool, s)
        if not s.age:
            absorb(counts[i], template, s.left, s.top, codes, 1.0)
            s.age = 1
        if s.guided and s.support < -LEAST_SUPPORT and s.age < 4:
            s.start_x, s.start_y = s.x, s.y
        # The reference holds a thing that was there all along, until it has left its ghost behind.
        unfounded = s.guided and (
            s.support < -LEAST_SUPPORT or np.hypot(s.x - s.start_x, s.y - s.start_y) < GHOSTLY * np.sqrt(s.whole)
        )
        claim(
            template,
            s.left,
            s.top,
            reach_of(s.whole),
            counts[i],
            codes,
            planes,
            evidence,
            bids,
            f32(s.favour + (not s.guided) * FAIRNESS * min(max(1 - s.area / s.usual, -0.5), 0.5)),
            unfounded,
        )
    for i in range(len(sets)):
        s = sets[i]
        template = _template(pool, s)
        settle(template, s.left, s.top, bids, planes)
        s.area, s.support, s.activity, s.contrast, s.old_contrast = occupy(
            template, s.left, s.top, labels, i + 1, evidence, changes, planes, model
        )
        s.visible = s.area >= max(4, VISIBLE * s.whole) and (s.support > LEAST_SUPPORT or s.guided)
        s.age, s.unseen = s.age + (s.visible and s.carried), 0 if s.visible else s.unseen + step
    for i in range(len(sets)):
        s = sets[i]
        template, crowded, obscured = _template(pool, s), s.covered > CROWDED, s.area < OBSCURED * s.usual
        pace = 0.0, 0.0, 0.0, 0.0
        s.parts = 0
        if s.visible:
            # Memory changes slowly while other things are in the way, and not at all unseen.
            grow, shrink = rates[GROW + crowded], rates[SHRINK + obscured]
            pace = grow, shrink, rates[HIDE], rates[RECOLOUR]
            absorb(counts[i], template, s.left, s.top, codes, rates[DENSITY + crowded])
            if s.age % 2 or rates[GROW] > 0.5:  # a shape hardly changes in one frame, unless they are far apart
                for area in parts_of(template, s.whole, smallest)[2]:
                    s.parts += area > 0 and not s.guided
        s.whole, hidden, x, y, x0, y0, x1, y1 = remember(template, s.left, s.top, planes, labels, i + 1, pace)
        s.covered = hidden / s.whole
        if x1 > x0:
            s.x0, s.y0, s.x1, s.y1 = x0, y0, x1, y1
        if s.visible and s.carried:
            # The centroid supplies the fraction of a pixel, but also jumps when the shape changes.
            fx, fy = x - s.x - s.dx, y - s.y - s.dy
            trust = 1 / max(1, np.hypot(fx, fy) / 0.7)
            s.dx, s.dy = s.dx + trust * fx, s.dy + trust * fy
            rate = max(rates[VELOCITY + (s.covered > CROWDED)], 1 / max(1, s.age - 0.5))
            s.vx, s.vy = s.vx + rate * (s.dx / step - s.vx), s.vy + rate * (s.dy / step - s.vy)
        if s.visible and not crowded:
            s.usual += max(rates[USUAL], 1 / s.age) * (s.whole - s.usual)
        s.x, s.y = x, y


@kernel
def mark_all(sets: States, pool: Floats, values: Bytes, image: Bytes) -> None:
    """Set the pixels of `image` on and round each visible shape to its value."""
    for i in range(len(sets)):
        s = sets[i]
        if s.visible:
            mark(_template(pool, s), s.left, s.top, image, values[i])
