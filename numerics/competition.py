"""Objects competing with the background and with each other for pixels, each on its own window."""

import numpy as np

from isoline.numerics.compiled import HALF, ONE, ZERO, Bytes, Floats, Ints, clamp, f32, helper, kernel
from isoline.numerics.levelset import LIMIT, distance_outside, evolve
from isoline.numerics.parzen import histograms, look_up, parzen_energy
from isoline.numerics.template import COLOUR, DISTANCE, GAIN, PHI, SHAPE, overlap

# Against the background, in nats. The channels are far from independent, so their log-ratio counts for less.
COLOUR_WEIGHT, LEAST_COLOUR, MOST_COLOUR = f32(0.45), f32(-1.0), f32(2.0)
SHAPE_WEIGHT = f32(0.75)  # for a pixel surely inside the remembered shape
STRAY_COST = f32(0.1)  # for each pixel of distance from the predicted shape
GUIDED_EVIDENCE = f32(-0.7), f32(0.7)  # its limits for an object that a detector found and the reference holds
# The same against other objects, where the evidence says nothing; and for matching the remembered colour there.
RIVAL_COLOUR, RIVAL_SHAPE, RIVAL_STRAY, RIVAL_MATCH = f32(0.7), f32(2.2), f32(0.9), f32(1.6)
MATCH_LEVELS = f32(30.0)  # the difference in colour that is no match at all

SMOOTHNESS = f32(1.5)  # alpha: nats for each pixel of outline where there is no edge
EDGE_LEVELS = f32(30.0)  # the slope that halves it
STRONGEST_RETREAT = f32(-8)
STEPS, STEP_TIME = 6, f32(3.0)
# The descent starts from these shares of the predicted level set and of the force, which saves most of its steps.
CARRIED, HEAD_START = f32(0.2), f32(0.5)
NO_CLAIM = f32(-1e4)


@kernel
def window_of(images: Bytes, left: int, top: int, width: int, height: int) -> Bytes:
    """A copy of a window of the channels, with 0 where it leaves the picture."""
    out = np.zeros((len(images), height, width), np.uint8)
    first_x, last_x = overlap(left, width, images.shape[2])
    first_y, last_y = overlap(top, height, images.shape[1])
    for c in range(len(images)):
        for y in range(first_y, last_y):
            source, target = images[c, y + top, first_x + left :], out[c, y, first_x:]
            for x in range(last_x - first_x):
                target[x] = source[x]
    return out


@kernel
def reserve(
    template: Floats,
    left: int,
    top: int,
    reach: float,
    guide: tuple[float, float, float, float],
    owners: Ints,
    label: int,
    bids: Floats,
) -> None:
    """Start the level set from the whole remembered shape, and mark what is within reach of it in `owners`.

    Nothing is within reach outside `guide`: left, top, right and bottom. Clears its window of `bids`.
    """
    _, height, width = template.shape
    for y in range(height):
        for x in range(width):
            template[PHI, y, x] = max(template[PHI, y, x], (template[SHAPE, y, x] - HALF) * (LIMIT + LIMIT))
    distance = template[DISTANCE]
    distance_outside(template[PHI], distance)
    for y in range(height if guide[2] < np.inf else 0):
        for x in range(width):
            if not (guide[0] < x + left + 0.5 < guide[2] and guide[1] < y + top + 0.5 < guide[3]):
                distance[y, x], template[PHI, y, x], template[SHAPE, y, x] = -NO_CLAIM, -LIMIT, ZERO
    first_x, last_x = overlap(left, width, owners.shape[1])
    first_y, last_y = overlap(top, height, owners.shape[0])
    for y in range(first_y, last_y):
        far, owner = distance[y, first_x:], owners[y + top, first_x + left :]
        for x in range(last_x - first_x):
            owner[x] = label if (far[x] <= f32(reach)) & ((owner[x] == 0) | (far[x] == ZERO)) else owner[x]
        for c in range(2):
            bid = bids[c, y + top, first_x + left :]
            for x in range(last_x - first_x):
                bid[x] = NO_CLAIM


@kernel
def claim(
    template: Floats,
    left: int,
    top: int,
    limit: float,
    counts: Floats,
    codes: Bytes,
    planes: Bytes,
    evidence: Floats,
    bids: Floats,
    favour: np.float32,
    unfounded: bool,
) -> None:
    """Fill in an object's GAIN over the background, and its BID against other objects.

    `counts` are the object's histograms of `codes`, which are compared with those of its surroundings.
    `bids` (2 x the picture) keeps the best and second-best bid for every pixel. `unfounded` says that the evidence
    knows nothing of this object.
    """
    distance, out = template[DISTANCE], template[GAIN:]
    height, width = distance.shape
    for y in range(height):
        for x in range(width):
            out[0, y, x] = out[1, y, x] = NO_CLAIM
    first_x, last_x = overlap(left, width, evidence.shape[1])
    first_y, last_y = overlap(top, height, evidence.shape[0])
    least, most = GUIDED_EVIDENCE if unfounded else (f32(-np.inf), f32(np.inf))
    against = LEAST_COLOUR if not unfounded else -MOST_COLOUR  # with no evidence, colour is all there is to go by
    outside, reach = np.zeros((height, width), np.float32), f32(limit)
    for y in range(first_y, last_y, 2):
        far, weight, odds = distance[y, first_x:], outside[y, first_x:], evidence[y + top, first_x + left :]
        for x in range(last_x - first_x):
            weight[x] = ONE if (odds[x] < ZERO) & (far[x] > ONE) else ZERO
    features, colours = window_of(codes, left, top, width, height), window_of(planes, left, top, width, height)
    own = look_up(features, parzen_energy(counts))
    around = look_up(features, parzen_energy(histograms(features, outside)))
    for y in range(first_y, last_y):
        gain, bid, shape, far = out[0, y], out[1, y], template[SHAPE, y], distance[y]
        for x in range(width):
            colour = clamp(COLOUR_WEIGHT * (around[y, x] - own[y, x]), against, MOST_COLOUR)
            gain[x] = colour + SHAPE_WEIGHT * shape[x] - STRAY_COST * far[x] if far[x] <= reach else NO_CLAIM
        for x in range(width):
            apart = abs(f32(colours[0, y, x]) - template[COLOUR, y, x])
            apart += abs(f32(colours[1, y, x]) - template[COLOUR + 1, y, x]) * f32(2)
            apart += abs(f32(colours[2, y, x]) - template[COLOUR + 2, y, x]) * f32(2)
            match = RIVAL_SHAPE + RIVAL_MATCH * (HALF - min(apart / MATCH_LEVELS, ONE))
            offer = favour + shape[x] * match - RIVAL_COLOUR * own[y, x] - RIVAL_STRAY * far[x]
            bid[x] = offer if far[x] <= reach else NO_CLAIM
        odds, best = evidence[y + top, first_x + left :], bids[0, y + top, first_x + left :]
        second, offers, gains = bids[1, y + top, first_x + left :], bid[first_x:], gain[first_x:]
        for x in range(last_x - first_x):
            gains[x] += clamp(odds[x], least, most)
            second[x], best[x] = max(second[x], min(best[x], offers[x])), max(best[x], offers[x])
        for x in range(first_x):
            gain[x] = NO_CLAIM
        for x in range(last_x, width):
            gain[x] = NO_CLAIM


@kernel
def _forces(claims: Floats, left: int, top: int, planes: Bytes, bids: Floats) -> Floats:
    """The force and the stiffness under which an object's level set evolves: 2 x height x width.

    Departure from Eq. 30 of Brox et al.: there a neighbour's region costs e_k whatever it looks like, so both
    contours can only retreat. Here it costs e_k - e_l, so the better explanation advances. The stiffness is
    the geodesic edge function of Paragios and Deriche.
    """
    _, height, width = claims.shape
    out, colours = np.empty_like(claims), window_of(planes[:1], left, top, width, height)
    first_x, last_x = overlap(left, width, bids.shape[2])
    first_y, last_y = overlap(top, height, bids.shape[1])
    for y in range(height):
        force, stiffness, below = out[0, y], out[1, y], min(y + 1, height - 1)
        for x in range(width):
            force[x] = max(claims[0, y, x], STRONGEST_RETREAT)
        for x in range(width - 1):
            here = f32(colours[0, y, x])
            slope = abs(f32(colours[0, y, x + 1]) - here) + abs(f32(colours[0, below, x]) - here)
            stiffness[x] = SMOOTHNESS / (ONE + slope / EDGE_LEVELS)
        stiffness[width - 1] = SMOOTHNESS
        if first_y <= y < last_y:
            best, second = bids[0, y + top, first_x + left :], bids[1, y + top, first_x + left :]
            offers, pushes = claims[1, y, first_x:], force[first_x:]
            for x in range(last_x - first_x):
                lead = offers[x] - (second[x] if offers[x] >= best[x] else best[x])
                pushes[x] = max(min(pushes[x], lead), STRONGEST_RETREAT)
    return out


@helper
def _contrast(images: np.ndarray, y0: int, x0: int, y1: int, x1: int) -> np.float32:
    total = ZERO
    for c in range(3):
        total += abs(f32(images[c, y0, x0]) - f32(images[c, y1, x1]))
    return total


@kernel
def settle(template: Floats, left: int, top: int, bids: Floats, planes: Bytes) -> None:
    """Evolve the template's level set, in place."""
    pushes = _forces(template[GAIN:], left, top, planes, bids)
    for y in range(template.shape[1]):
        for x in range(template.shape[2]):
            template[PHI, y, x] = clamp(CARRIED * template[PHI, y, x] + HEAD_START * pushes[0, y, x], -LIMIT, LIMIT)
    phi = evolve(template[PHI], pushes[0], pushes[1], STEP_TIME, STEPS, False)
    for y in range(phi.shape[0]):
        for x in range(phi.shape[1]):
            template[PHI, y, x] = phi[y, x]


@kernel
def occupy(
    template: Floats,
    left: int,
    top: int,
    labels: Ints,
    label: int,
    evidence: Floats,
    changes: Floats,
    planes: Bytes,
    model: Floats,
) -> tuple[float, float, float, float, float]:
    """Take the free pixels inside the level set in `labels`, and push it out of the rest.

    Returns their count; their mean evidence; the share of them that `changes` marks; and the mean contrast
    across the outline, in the picture and in the background model.
    """
    phi = template[PHI]
    height, width = phi.shape
    rows, columns = labels.shape
    area = support = moving = rim = seen = known = ZERO
    for y in range(height):
        for x in range(width):
            if phi[y, x] <= ZERO:
                if not (0 <= y + top < rows and 0 <= x + left < columns):
                    phi[y, x] = -LIMIT
                continue
            at_x, at_y = x + left, y + top
            if not (0 <= at_y < rows and 0 <= at_x < columns) or labels[at_y, at_x]:
                phi[y, x] = -phi[y, x]
                continue
            labels[at_y, at_x] = label
            area, support = area + ONE, support + evidence[at_y, at_x]
            moving += ONE if changes[at_y, at_x] > ZERO else ZERO
            if 0 < x < width - 1 and 0 < y < height - 1 and 1 < at_x < columns - 2 and 1 < at_y < rows - 2:
                dx = int(phi[y, x + 1] <= ZERO) - int(phi[y, x - 1] <= ZERO)
                dy = int(phi[y + 1, x] <= ZERO) - int(phi[y - 1, x] <= ZERO)
                if dx or dy:
                    rim += ONE
                    seen += _contrast(planes, at_y - 2 * dy, at_x - 2 * dx, at_y + 2 * dy, at_x + 2 * dx)
                    known += _contrast(model, at_y - 2 * dy, at_x - 2 * dx, at_y + 2 * dy, at_x + 2 * dx)
    count, rim = max(area, ONE), max(rim, ONE)
    return float(area), float(support / count), float(moving / count), float(seen / rim), float(known / rim)


@kernel
def absorb(counts: Floats, template: Floats, left: int, top: int, codes: Bytes, rate: float) -> None:
    """Blend the histograms of what is visible into `counts`, in place."""
    _, height, width = template.shape
    seen = histograms(window_of(codes, left, top, width, height), template[PHI])
    for c in range(len(counts)):
        for i in range(counts.shape[1]):
            counts[c, i] += f32(rate) * (seen[c, i] - counts[c, i])
