"""Which pieces make one object: splitting groups, and joining fragments."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from isoline.numerics.compiled import Ints
from isoline.numerics.levelset import LIMIT
from isoline.numerics.pieces import pieces
from isoline.numerics.template import PHI, SHAPE, solid_parts
from isoline.stages.tracking.identity import looks_like_ghost
from isoline.stages.tracking.scene import Box, Scene, gaps, largest_first, sides, stacked, union
from isoline.stages.tracking.track import Track

SPLIT_SECONDS = 0.08  # for which a gap must last, and for more than a frame
CRUMB_SHARE, CRUMB_GAP = 0.11, 0.3  # a piece this small, and this many sizes near, stays with its object
NECK, NECK_SHARE = 0.45, 0.3  # see `solid_parts`
POST_WIDTH, POST_SLIDE = 0.7, 0.4  # in sizes; and the share of the object's travel that its gap stays under
SPLIT_ROOM = 1.5  # times its new box: what a track keeps of its room after a split

TOUCH = 3  # pixels between boxes
ALONE_SECONDS = 0.5  # apart from all others, that prove a track to be an object of its own
JOIN_SPEED, JOIN_SLACK = 0.5, 0.3  # pieces are in step within this share of their speed, plus sizes a second
FRAGMENT_SHARE = 0.25  # an unproven track this much smaller than its neighbour is a piece of it
JOIN_FIT = 1.2  # proven tracks can be one object if together they need at most this times the room of one
FRAGMENT_SECONDS, UNPROVEN_SECONDS, JOIN_SECONDS, MISFIT_SECONDS = 0.05, 0.2, 0.5, 1.5  # see `_patience`


@dataclass(eq=False)
class _Group:
    box: Box
    area: int
    members: list[int]

    def takes(self, box: Box, area: int) -> bool:
        is_crumb = area < CRUMB_SHARE * self.area and max(gaps(self.box, box)) < CRUMB_GAP * math.sqrt(self.area)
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
    return track.apart >= SPLIT_SECONDS and track.apart > scene.step


def _part(track: Track, labels: Ints, group: _Group, scene: Scene) -> Track:
    left, top, right, bottom = group.box
    visible = np.isin(labels, group.members) & (track.template[PHI] > 0)
    return Track(visible[top:bottom, left:right].view(np.uint8), track.left + left, track.top + top, scene)


def split(track: Track, scene: Scene, smallest: int) -> list[Track]:
    """New tracks for the parts of one that have come apart from it."""
    labels, stats = pieces(solid_parts(track.template, track.crowded or track.obscured, NECK, NECK_SHARE), 1)
    if len(stats) < 2:
        track.apart = 0.0
        return []
    groups: list[_Group] = []
    for number, box, area in largest_first(stats):
        if group := next((group for group in groups if group.takes(box, area)), None):
            group.box, group.area = union(group.box, box), group.area + area
            group.members.append(number)
        else:
            groups.append(_Group(box, area, [number]))
    if not _has_parted(track, groups, scene):
        return []
    parts = {group: part for group in groups if (part := _part(track, labels, group, scene)).area >= smallest}
    # The largest keeps the id, unless it is the ghost of the place where the object stood.
    keeper = next((group for group, part in parts.items() if not looks_like_ghost(part, scene)), groups[0])
    parts.pop(keeper, None)
    others = np.isin(labels, [number for group in groups if group is not keeper for number in group.members])
    gone = cv2.dilate(others.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    track.template[PHI][gone], track.template[SHAPE][gone] = -LIMIT, 0
    for group, part in parts.items():
        part.velocity, part.life.alone, part.life.parent = track.velocity, ALONE_SECONDS, track.life
        if track.life.id and group.area > CRUMB_SHARE * keeper.area:
            part.life.furthest = track.life.furthest
    left, top, right, bottom = keeper.box
    track.box = track.left + left, track.top + top, track.left + right, track.top + bottom
    track.size = track.usual = float(keeper.area)
    track.apart, track.room = 0.0, min(track.room, SPLIT_ROOM * math.prod(sides(track.box)))
    return list(parts.values())


def _patience(host: Track, piece: Track, scene: Scene) -> float:
    """For how many seconds two tracks must go on as they are to count as one object."""
    if piece.life.hinted:
        return math.inf
    proven = piece.life.id and piece.life.alone >= ALONE_SECONDS
    too_far = not proven and host.outgrown_by(piece.box, scene)  # more likely a neighbour's first sight than a piece
    if not proven and piece.usual < FRAGMENT_SHARE * host.usual:
        return MISFIT_SECONDS if too_far else FRAGMENT_SECONDS
    in_step = abs(host.velocity - piece.velocity) < JOIN_SPEED * abs(host.velocity) + JOIN_SLACK * math.sqrt(host.size)
    if not (in_step and stacked(host.box, piece.box)):
        return math.inf
    if not proven:
        return MISFIT_SECONDS if too_far else UNPROVEN_SECONDS if piece.life.id else FRAGMENT_SECONDS
    fits = math.prod(sides(union(host.box, piece.box))) < JOIN_FIT * max(host.room, piece.room)
    if fits:
        return JOIN_SECONDS
    return math.inf if host.life.arrived and piece.life.arrived else MISFIT_SECONDS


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
        if host in gone or piece in gone or (patience := _patience(host, piece, scene)) == math.inf:
            continue
        piece.joined += scene.step * (piece not in waiting)
        waiting.add(piece)
        if piece.joined > patience:
            left, top, right, bottom = piece.box
            visible = (
                piece.template[PHI, top - piece.top : bottom - piece.top, left - piece.left : right - piece.left] > 0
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
    pairs, open_tracks = [], list[Track]()
    for track in sorted(tracks, key=lambda t: t.box[0]):
        open_tracks = [other for other in open_tracks if other.box[2] + TOUCH > track.box[0]]
        pairs += [(other, track) for other in open_tracks if gaps(other.box, track.box)[1] < TOUCH]
        open_tracks.append(track)
    return pairs
