"""Where tracks come from: evidence that no track explains, and the user's hints."""

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Ints
from isoline.numerics.pieces import pieces
from isoline.stages.tracking.scene import Box, Scene, largest_first, overlap, sides, stacked
from isoline.stages.tracking.track import RESTING_SECONDS, Track

SLIVER = 2  # pixels: a line this thin along the border is an artefact of capture, or too little to outline
YOUNG_SECONDS = 0.5  # for which a track may still be coming into view, and so grow by any amount
TOUCHING_SHARE, APART_SHARE = 1.0, 0.5  # the most of its own size that a track takes in at once
HINT_OVERLAP, HINT_AGREES = 0.2, 0.5  # box IoU to be the same object, and to keep its own outline


def _host(tracks: list[Track], scene: Scene, box: Box, area: int, touched: Ints) -> Track | None:
    """The track that a patch is more of. `touched` are the labels of the tracks' pixels beside it."""
    votes = np.bincount(touched, minlength=2)[1:]
    if not votes.any():
        near = (t for t in tracks if t.visible and area < APART_SHARE * t.size and stacked(t.box, box))
        return next((t for t in near if not t.outgrown_by(box, scene)), None)
    host = tracks[int(votes.argmax())]
    grown = scene.time - host.life.born > YOUNG_SECONDS and scene.holds(host.box)
    return None if grown and area > TOUCHING_SHARE * host.usual else host


def explain(tracks: list[Track], scene: Scene, seeds: Bytes, owners: Ints, smallest: int) -> None:
    """Give each patch of `seeds` that is out of every track's reach to a neighbour, or to a new track."""
    if np.count_nonzero(free := seeds & (owners == 0)) < smallest:
        return
    labels, stats = pieces(free, smallest)
    for number, box, area in largest_first(stats):
        if min(sides(box)) <= SLIVER and not scene.holds(box):
            continue
        left, top, right, bottom = box
        rim = slice(max(0, top - 1), bottom + 1), slice(max(0, left - 1), right + 1)
        beside = cv2.dilate((labels[rim] == number).view(np.uint8), np.ones((3, 3), np.uint8)) * seeds[rim]
        host = _host(tracks, scene, box, area, owners[rim][beside > 0])
        if host and host.life.hinted:
            continue
        mask = (labels[top:bottom, left:right] == number).view(np.uint8)
        if host:
            host.adopt(mask, left, top, scene)
        else:
            tracks.append(host := Track(mask, left, top, scene))
        host.reserve(scene, owners, tracks.index(host) + 1)


def take_hints(tracks: list[Track], scene: Scene, masks: tuple[Bytes, ...]) -> None:
    """Vouch for the track that each mask overlaps best, or start one. A vouched track is held to its mask."""
    boxes = [(x, y, x + width, y + height) for x, y, width, height in map(cv2.boundingRect, masks)]
    pairs = sorted((-overlap(box, track.box), i, j) for i, box in enumerate(boxes) for j, track in enumerate(tracks))
    matches: dict[int, int] = {}
    for score, i, j in pairs:
        if -score > HINT_OVERLAP and i not in matches and j not in matches.values():
            matches[i] = j
    for i, (mask, (left, top, right, bottom)) in enumerate(zip(masks, boxes, strict=True)):
        old = tracks[matches[i]] if i in matches else None
        if old is None or not old.visible or overlap(boxes[i], old.box) < HINT_AGREES:
            new = Track(mask[top:bottom, left:right], left, top, scene)
            if old:
                new.life, new.velocity, tracks[matches[i]] = old.life, old.velocity, new
            else:
                tracks.append(new)
            old = new
        old.life.hinted, old.moved = True, max(old.moved, scene.time - RESTING_SECONDS - scene.step)
