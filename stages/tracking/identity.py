"""Deciding what is an object, and which one."""

import math

import numpy as np

from isoline.numerics.parzen import parzen_energy
from isoline.stages.tracking.scene import Scene
from isoline.stages.tracking.track import Track

CONFIRM_SECONDS, CONFIRM_FRAMES = 0.12, 3
CONFIRM_TRAVEL, CONFIRM_TRAVEL_SHARE = 4.0, 0.1
TRAVEL_CONTRAST, TRAVEL_SUPPORT = 1.0, 0.5
CONFIRM_CONTRAST, CONFIRM_SUPPORT, CONFIRM_AREA = 2.0, 1.5, 100
GHOST_RATIO, GHOST_SECONDS, GHOST_SPEED = 1.2, 0.3, 5.0
UNLIKE = 0.5
SIZE_COST = 0.15
ROAM, ROAM_SIZES = 0.7, 1.0
PLACE_COST = 0.2
JUMP_SIZES, JUMP_UNLIKE = 8.0, 0.3


def has_travelled(track: Track) -> bool:
    return track.life.furthest > CONFIRM_TRAVEL + CONFIRM_TRAVEL_SHARE * math.sqrt(track.size)


def is_real(track: Track, scene: Scene) -> bool:
    if scene.time - track.life.born < CONFIRM_SECONDS or track.life.frames < CONFIRM_FRAMES:
        return False
    if has_travelled(track) and track.contrast > TRAVEL_CONTRAST * track.old_contrast and track.support > TRAVEL_SUPPORT:
        return True
    return track.contrast > CONFIRM_CONTRAST * track.old_contrast and track.support > CONFIRM_SUPPORT and track.area > CONFIRM_AREA


def is_ghost(track: Track, scene: Scene) -> bool:
    """Whether its outline has for a while been an edge of the reference rather than of the picture."""
    ghostly = track.old_contrast > GHOST_RATIO * track.contrast and abs(track.velocity) < GHOST_SPEED
    track.ghostly = track.ghostly + scene.step if ghostly else 0.0
    return track.ghostly > GHOST_SECONDS


def unlikeness(a: Track, b: Track) -> float:
    """The Hellinger distance of their colour densities, with a little for the difference in size."""
    overlap = np.exp(-(parzen_energy(a.counts[:3]) + parzen_energy(b.counts[:3])) / 2).sum(1) / 1.02
    return math.sqrt(max(0.0, 1 - float(overlap.prod()))) + SIZE_COST * abs(math.log(a.usual / b.usual))


def recognise(track: Track, lost: list[Track], scene: Scene) -> Track | None:
    """The lost object that a new one most probably is."""
    best, least = None, UNLIKE
    for other in lost:
        away = scene.time - other.seen
        if other.seen - track.life.born > 0.5:
            continue
        radius = ROAM_SIZES * math.sqrt(other.usual) + ROAM * away * max(abs(other.velocity), math.sqrt(other.usual))
        stray = min(abs(track.centre - place) for place in (other.centre, other.seen_at, other.seen_at + other.velocity * away)) / radius
        if stray < 1.5 and (cost := unlikeness(track, other) + PLACE_COST * stray) < least:
            best, least = other, cost
    return best


def jumped(track: Track, vanished: list[Track]) -> Track | None:
    """The object of the frame before that a newborn one is, if it moved too far to overlap itself."""
    best, least = None, JUMP_UNLIKE
    for other in vanished:
        stray = abs(track.centre - other.centre) / (math.sqrt(other.usual) * (JUMP_SIZES if other.life.frames < 2 else 2))
        if stray < 1 and (cost := unlikeness(track, other) + PLACE_COST * stray / 2) < least:
            best, least = other, cost
    return best
