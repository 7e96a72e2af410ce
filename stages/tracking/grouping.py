"""Which pieces make one object: adopting new evidence, splitting groups and joining fragments."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Ints
from isoline.numerics.levelset import LIMIT
from isoline.numerics.pieces import pieces
from isoline.numerics.template import PHI, SHAPE
from isoline.stages.tracking.scene import Box, Scene, gaps, overlap, sides, union
from isoline.stages.tracking.track import RESTING_SECONDS, Track

STACK_OVERLAP, STACK_GAP = 0.5, 0.4
SPLIT_SECONDS = 0.15
SPLIT_SHARE, CRUMB_GAP = 0.15, 0.3
ADOPT_RATIO, ADOPT_APART_RATIO = 1.0, 0.5
YOUNG_SECONDS = 0.5
ALONE_SECONDS = 0.5
JOIN_SPEED, JOIN_SLACK = 0.5, 0.3
FRAGMENT_SHARE, FRAGMENT_SECONDS, UNPROVEN_SECONDS, MISFIT_SECONDS = 0.2, 0.05, 0.2, 2.0
SPLIT_ROOM = 1.5
HINT_OVERLAP, HINT_AGREES = 0.2, 0.5
POST_WIDTH, POST_SLIDE = 0.7, 0.4
JOIN_SECONDS, JOIN_FIT = 0.5, 1.2
NECK, NECK_SHARE = 0.3, 0.3


def stacked(a: Box, b: Box) -> bool:
    """Whether two boxes could be pieces of one object.

    Things stand side by side far more often than on top of each other, so a gap counts for less downwards.
    """
    (across, down), (width, height), (other_width, other_height) = gaps(a, b), sides(a), sides(b)
    scale = min(max(width, other_width), max(height, other_height))
    return -across > STACK_OVERLAP * min(width, other_width) and down < STACK_GAP * scale


def take_hints(tracks: list[Track], scene: Scene, masks: tuple[Bytes, ...]) -> None:
    """Vouch for the track that each mask overlaps best, or start one. A vouched track is held to its mask."""
    boxes = [(x, y, x + width, y + height) for x, y, width, height in map(cv2.boundingRect, masks)]
    pairs = sorted(
        (-overlap(box, track.box), i, j) for i, box in enumerate(boxes) for j, track in enumerate(tracks)
    )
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


def explain(tracks: list[Track], scene: Scene, seeds: Bytes, owners: Ints, smallest: int) -> None:
    """Give each patch of `seeds` that is out of every track's reach to a neighbour, or to a new track."""
    labels, stats = pieces(seeds & (owners == 0), smallest)
    for number, (left, top, right, bottom, area) in sorted(
        enumerate(stats.tolist(), 1), key=lambda p: -p[1][4]
    ):
        rim = slice(max(0, top - 1), bottom + 1), slice(max(0, left - 1), right + 1)
        touching = cv2.dilate((labels[rim] == number).view(np.uint8), None) & seeds[rim]
        votes = np.bincount(owners[rim][touching.view(bool)], minlength=2)[1:]
        if votes.any():
            host: Track | None = tracks[votes.argmax()]
            established = scene.time - host.life.born > YOUNG_SECONDS and scene.holds(host.box)
            if established and area > ADOPT_RATIO * host.usual:
                host = None
        else:
            box = left, top, right, bottom
            host = next(
                (
                    t
                    for t in tracks
                    if t.visible and area < ADOPT_APART_RATIO * t.size and stacked(t.box, box)
                ),
                None,
            )
        if host and host.life.hinted:
            continue
        mask = (labels[top:bottom, left:right] == number).view(np.uint8)
        if host:
            host.adopt(mask, left, top, scene)
        else:
            tracks.append(host := Track(mask, left, top, scene))
        host.reserve(owners, tracks.index(host) + 1)


@dataclass
class _Group:
    box: Box
    area: int
    members: list[int]

    def takes(self, box: Box, area: int) -> bool:
        is_crumb = area < SPLIT_SHARE * self.area and max(gaps(self.box, box)) < CRUMB_GAP * math.sqrt(
            self.area
        )
        return is_crumb or stacked(self.box, box)


def _has_parted(track: Track, groups: list[_Group], scene: Scene) -> bool:
    """Whether a gap has lasted. One that stays put while the object passes is a post in front of it."""
    if len(groups) < 2:
        track.apart = 0.0
        return False
    a, b = groups[0].box, groups[1].box
    middle = complex(max(a[0], b[0]) + min(a[2], b[2]), max(a[1], b[1]) + min(a[3], b[3])) / 2
    gap, travel = middle + complex(track.left, track.top), track.life.travel
    if not track.apart:
        track.parted_at = gap, travel
    track.apart += scene.step
    slid, gone = gap - track.parted_at[0], travel - track.parted_at[1]
    across, down = gaps(a, b)
    slid, gone = (slid.real, gone.real) if across > down else (slid.imag, gone.imag)
    narrow = max(across, down) < POST_WIDTH * math.sqrt(track.usual)
    if narrow and abs(gone) >= 2 and slid / gone < POST_SLIDE:
        return False
    return track.apart >= SPLIT_SECONDS


def split(track: Track, scene: Scene, smallest: int) -> list[Track]:
    """New tracks for the parts of one that have come apart from it."""
    shape = track.template[PHI] > 0
    if track.crowded or track.obscured:
        shape |= track.template[SHAPE] > 0.5
    elif NECK and min(sides(track.box)) > 8:
        columns = shape.sum(0)
        peaks = np.minimum(np.maximum.accumulate(columns), np.maximum.accumulate(columns[::-1])[::-1])
        share = columns.cumsum() / max(1, track.area)
        necks = (columns < NECK * peaks) & (share > NECK_SHARE) & (share < 1 - NECK_SHARE)
        if necks.any():
            shape[:, np.where(necks, columns, 1e9).argmin()] = False
    labels, stats = pieces(shape.view(np.uint8), 1)
    groups: list[_Group] = []
    for number, (*box, area) in sorted(enumerate(stats.tolist(), 1), key=lambda p: -p[1][4]):
        if group := next((group for group in groups if group.takes(box, area)), None):
            group.box, group.area = union(group.box, box), group.area + area
            group.members.append(number)
        else:
            groups.append(_Group(box, area, [number]))
    if not _has_parted(track, groups, scene):
        return []
    track.apart, parts = 0.0, []
    for group in groups[1:]:
        inside = np.isin(labels, group.members)
        left, top, right, bottom = group.box
        mask = (inside & (track.template[PHI] > 0))[top:bottom, left:right].view(np.uint8)
        gone = cv2.dilate(inside.view(np.uint8), None).view(bool)
        track.template[PHI][gone], track.template[SHAPE][gone] = -LIMIT, 0
        if np.count_nonzero(mask) >= smallest:
            parts.append(part := Track(mask, track.left + left, track.top + top, scene))
            part.velocity, part.life.alone = track.velocity, ALONE_SECONDS
            if track.life.id and group.area > SPLIT_SHARE * groups[0].area:
                part.life.furthest = track.life.furthest
    left, top, right, bottom = groups[0].box
    track.box = track.left + left, track.top + top, track.left + right, track.top + bottom
    track.size = track.usual = float(groups[0].area)
    track.room = min(track.room, SPLIT_ROOM * math.prod(sides(track.box)))
    return parts


def _patience(host: Track, piece: Track) -> float:
    """For how many seconds two tracks must go on as they are to count as one object."""
    if piece.life.hinted:
        return math.inf
    proven = piece.life.id and piece.life.alone >= ALONE_SECONDS
    if not proven and piece.usual < FRAGMENT_SHARE * host.usual:
        return FRAGMENT_SECONDS
    in_step = abs(host.velocity - piece.velocity) < JOIN_SPEED * abs(host.velocity) + JOIN_SLACK * math.sqrt(
        host.size
    )
    if not (in_step and stacked(host.box, piece.box)):
        return math.inf
    if not proven:
        return FRAGMENT_SECONDS if not piece.life.id else UNPROVEN_SECONDS
    fits = math.prod(sides(union(host.box, piece.box))) < JOIN_FIT * max(host.room, piece.room)
    return JOIN_SECONDS if fits else MISFIT_SECONDS


def _rank(track: Track) -> tuple[bool, bool, float]:
    """Which of two tracks keeps its identity when they join."""
    return (
        track.life.id > 0,
        track.life.alone >= ALONE_SECONDS,
        track.room if track.life.alone >= ALONE_SECONDS else track.size,
    )


def join(tracks: list[Track], scene: Scene) -> dict[Track, Track]:
    """Join tracks that turn out to be pieces of one object. Returns the host of each that was taken in."""
    touching: set[Track] = set()
    waiting: set[Track] = set()
    gone: dict[Track, Track] = {}
    for pair in _neighbours([track for track in tracks if track.visible]):
        touching.update(pair)
        piece, host = sorted(pair, key=_rank)
        if host in gone or piece in gone or (patience := _patience(host, piece)) == math.inf:
            continue
        piece.joined += scene.step * (piece not in waiting)
        waiting.add(piece)
        if piece.joined > patience:
            left, top, right, bottom = piece.box
            visible = (
                piece.template[
                    PHI, top - piece.top : bottom - piece.top, left - piece.left : right - piece.left
                ]
                > 0
            )
            host.adopt(visible.view(np.uint8), left, top, scene)
            host.usual = max(host.usual, host.area + piece.area)
            gone[piece] = host
    for track in tracks:
        track.life.alone += scene.step * (track.visible and track not in touching)
        if track not in waiting:
            track.joined = max(0.0, track.joined - scene.step)
    return gone


def _neighbours(tracks: list[Track]) -> list[tuple[Track, Track]]:
    """Pairs whose boxes nearly touch, by a sweep from left to right."""
    pairs, open_tracks = [], []
    for track in sorted(tracks, key=lambda t: t.box[0]):
        open_tracks = [other for other in open_tracks if other.box[2] + 3 > track.box[0]]
        pairs += [(other, track) for other in open_tracks if gaps(other.box, track.box)[1] < 3]
        open_tracks.append(track)
    return pairs
