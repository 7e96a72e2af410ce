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
ROAM, ROAM_SIZES = 1.0, 1.5
PLACE_COST = 0.3
OVERLAP_SECONDS, EMERGING_SECONDS = 0.5, 0.6
JUMP_SIZES, JUMP_UNLIKE = 8.0, 0.3


def has_travelled(track: Track) -> bool:
    return track.life.furthest > CONFIRM_TRAVEL + CONFIRM_TRAVEL_SHARE * math.sqrt(track.size)


def is_real(track: Track, scene: Scene) -> bool:
    if track.life.hinted:
        return True
    if scene.time - track.life.born < CONFIRM_SECONDS or track.life.frames < CONFIRM_FRAMES:
        return False
    if (
        has_travelled(track)
        and track.contrast > TRAVEL_CONTRAST * track.old_contrast
        and track.support > TRAVEL_SUPPORT
    ):
        return True
    if track.life.stirs < CONFIRM_FRAMES and track.life.born > scene.began:
        return False
    return (
        track.contrast > CONFIRM_CONTRAST * track.old_contrast
        and track.support > CONFIRM_SUPPORT
        and track.area > CONFIRM_AREA
    )


def is_ghost(track: Track, scene: Scene) -> bool:
    """Whether its outline has for a while been an edge of the reference rather than of the picture."""
    ghostly = (
        not track.life.hinted
        and track.old_contrast > GHOST_RATIO * track.contrast
        and abs(track.velocity) < GHOST_SPEED
    )
    track.ghostly = track.ghostly + scene.step if ghostly else 0.0
    return track.ghostly > GHOST_SECONDS


def unlikeness(a: Track, b: Track) -> float:
    """The Hellinger distance of their colour densities, with a little for the difference in size."""
    overlap = np.exp(-(parzen_energy(a.counts[:3]) + parzen_energy(b.counts[:3])) / 2).sum(1) / 1.02
    return math.sqrt(max(0.0, 1 - float(overlap.prod()))) + SIZE_COST * abs(math.log(a.usual / b.usual))


def _stray(track: Track, lost: Track, scene: Scene) -> float:
    """How far a track is from where a lost object could be, with 1 the furthest that is credible."""
    away, side = scene.time - lost.seen, math.sqrt(lost.usual)
    places = lost.centre, lost.seen_at, lost.seen_at + lost.velocity * away
    return min(abs(track.centre - place) for place in places) / (
        ROAM_SIZES * side + ROAM * away * max(abs(lost.velocity), side)
    )


def recognise(track: Track, lost: list[Track], scene: Scene) -> Track | None:
    """The lost object that a new one most probably is."""
    best, least = None, UNLIKE
    for other in lost:
        seen_together = other.seen - track.life.born > OVERLAP_SECONDS
        if (
            not seen_together
            and (stray := _stray(track, other, scene)) < 1
            and (cost := unlikeness(track, other) + PLACE_COST * stray) < least
        ):
            best, least = other, cost
    return best


def may_be_emerging(track: Track, unseen: list[Track], scene: Scene) -> bool:
    """Whether it could be the first sliver of a hidden object, too small as yet to be recognised."""
    young = scene.time - track.life.born < EMERGING_SECONDS
    return young and any(track.size < other.usual / 2 and _stray(track, other, scene) < 1 for other in unseen)


def jumped(track: Track, vanished: list[Track]) -> Track | None:
    """The object of the frame before that a newborn one is, if it moved too far to overlap itself."""
    best, least = None, JUMP_UNLIKE
    for other in vanished:
        stray = abs(track.centre - other.centre) / (
            math.sqrt(other.usual) * (JUMP_SIZES if other.life.frames < 2 else 2)
        )
        if stray < 1 and (cost := unlikeness(track, other) + PLACE_COST * stray / 3) < least:
            best, least = other, cost
    return best
