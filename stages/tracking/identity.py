"""Deciding what is an object, and which one."""

import math

import numpy as np

from isoline.numerics.parzen import parzen_energy
from isoline.stages.tracking.scene import Scene
from isoline.stages.tracking.track import Track

# A contrast ratio is an outline's edge strength in the picture over that in the reference. An object has an
# edge that the reference lacks, a ghost the reverse, and light or swaying scenery the same in both.
CONFIRM_SECONDS, CONFIRM_FRAMES = 0.12, 3
TRAVEL, TRAVEL_SHARE = 4.0, 0.1  # pixels, plus a share of its size, that an object must go to have travelled
TRAVELLED_RATIO, TRAVELLED_SUPPORT = 1.2, 1.2  # the least ratio, and mean evidence in nats, of one that has
PLAIN_RATIO, PLAIN_SUPPORT, PLAIN_AREA = 2.0, 1.5, 100  # of one that has not
BUSY_SECONDS, BUSY_SUPPORT, BUSY_AREA = 0.4, 2.5, 300  # of one still joined to its ghost, which keeps changing
GHOST_RATIO, GHOST_SECONDS, GHOST_SPEED = 0.85, 0.3, 5.0  # the speed is in pixels a second
SCRAP_SECONDS, SCRAP_TRAVEL = 2.0, 16.0  # a small thing that appears in mid-picture must get this far, this soon
DOUBTFUL_RATIO, DOUBTFUL_SECONDS = 1.4, 1.0

# Costs of taking one track for another, on the scale of a Hellinger distance.
MOST_COST, MOST_JUMP_COST = 0.5, 0.4
SIZE_COST, MOST_SIZE_COST, PLACE_COST = 0.15, 0.15, 0.2
ROAM_SIZES, ROAM = 3.0, 1.0  # a lost object may be this many sizes off, plus this much of its way since
HOSTED = 0.2  # how far off, of that, one counts that parts from the object that the lost one vanished into
OVERLAP_SECONDS = 0.5  # two tracks that were both in view for longer are two objects
EMERGING_SECONDS = 0.6
FIRST_JUMP, LATER_JUMP = 8.0, 4.0  # sizes that an object may jump before its velocity is known, and after


def _ratio(track: Track) -> float:
    return track.contrast / max(track.old_contrast, 1e-3)


def _is_scrap(track: Track) -> bool:
    """Whether it could yet be a leaf or a wave: small, first seen in mid-picture, and not far from there."""
    life = track.life
    return track.area < PLAIN_AREA and not (life.arrived or life.hinted) and life.furthest < SCRAP_TRAVEL


def is_real(track: Track, scene: Scene) -> bool:
    """Whether a track has earned an id. A patch that appears in place, as a screen does, never has."""
    life = track.life
    if life.hinted or scene.time - life.born < CONFIRM_SECONDS or life.frames < CONFIRM_FRAMES:
        return life.hinted
    travelled = life.furthest > TRAVEL + TRAVEL_SHARE * math.sqrt(track.size) and not _is_scrap(track)
    alive = life.stirs >= CONFIRM_FRAMES or life.born == scene.began
    busy = life.stirs * scene.step > BUSY_SECONDS
    return (
        (travelled and _ratio(track) > TRAVELLED_RATIO and track.support > TRAVELLED_SUPPORT)
        or (alive and _ratio(track) > PLAIN_RATIO and track.support > PLAIN_SUPPORT and track.area > PLAIN_AREA)
        or (busy and track.support > BUSY_SUPPORT and track.area > BUSY_AREA)
    )


def is_ghost(track: Track, scene: Scene) -> bool:
    """Whether it has for a while stayed put without an edge of its own, or is a scrap of scenery that flutters."""
    if _is_scrap(track) and scene.time - track.life.born > SCRAP_SECONDS:
        return True
    if track.life.hinted or abs(track.velocity) >= GHOST_SPEED or _ratio(track) >= DOUBTFUL_RATIO:
        track.ghostly = max(0.0, track.ghostly - scene.step / DOUBTFUL_SECONDS)
    elif _ratio(track) < GHOST_RATIO:
        track.ghostly += scene.step / GHOST_SECONDS
    elif not track.stirring or track.area < PLAIN_AREA:
        track.ghostly += scene.step / DOUBTFUL_SECONDS
    return track.ghostly > 1


def looks_like_ghost(track: Track, scene: Scene) -> bool:
    """Whether, in this frame alone, its outline has more of an edge in the reference than in the picture."""
    *_, contrast, old_contrast = track.take(scene, np.zeros(scene.evidence.shape, np.int32), 1)
    return contrast < GHOST_RATIO * old_contrast


def _unlikeness(a: Track, b: Track) -> float:
    """The Hellinger distance of their colour densities, with a little for the difference in size."""
    first, second = (np.exp(-parzen_energy(track.counts[:3])) for track in (a, b))
    shared = np.sqrt(first * second).sum(1) / np.sqrt(first.sum(1) * second.sum(1))
    sizes = min(SIZE_COST * abs(math.log(a.usual / b.usual)), MOST_SIZE_COST)
    return math.sqrt(max(0.0, 1 - float(shared.prod()))) + sizes


def _stray(track: Track, lost: Track, scene: Scene) -> float:
    """How far a track is from where a lost object could be, with 1 the furthest that is credible."""
    away, side = scene.time - lost.seen, math.sqrt(lost.usual)
    places = lost.centre, lost.seen_at, lost.seen_at + lost.velocity * away
    radius = ROAM_SIZES * side + ROAM * away * max(abs(lost.velocity), side)
    stray = min(abs(track.centre - place) for place in places) / radius
    came_from_host = lost.host is not None and lost.host is track.life.parent
    return min(stray, HOSTED) if came_from_host else stray


def recognise(track: Track, lost: list[Track], scene: Scene) -> Track | None:
    """The lost object that a new one most probably is."""
    costs = {
        other: _unlikeness(track, other) + PLACE_COST * stray
        for other in lost
        if other.seen - track.life.born <= OVERLAP_SECONDS and (stray := _stray(track, other, scene)) < 1
    }
    return _cheapest(costs, MOST_COST)


def may_be_emerging(track: Track, others: list[Track], scene: Scene) -> bool:
    """Whether it could be the first sliver of a hidden object, too small as yet to be recognised."""
    young = scene.time - track.life.born < EMERGING_SECONDS
    hidden = (other for other in others if other.life.id and max(other.area, track.size) < other.usual / 2)
    return young and any(_stray(track, other, scene) < 1 for other in hidden)


def jumped(track: Track, vanished: list[Track]) -> Track | None:
    """The object of the frame before that a newborn one is, if it moved too far to overlap itself."""
    costs = {}
    for other in vanished:
        radius = math.sqrt(other.usual) * (FIRST_JUMP if other.life.frames < 2 else LATER_JUMP)
        if (stray := abs(track.centre - other.centre) / radius) < 1:
            costs[other] = _unlikeness(track, other) + PLACE_COST * stray / 2
    return _cheapest(costs, MOST_JUMP_COST)


def _cheapest(costs: dict[Track, float], most: float) -> Track | None:
    return min((track for track in costs if costs[track] < most), key=costs.__getitem__, default=None)
