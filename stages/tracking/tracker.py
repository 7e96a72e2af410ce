"""All the tracks of a run, a frame at a time."""

import cv2
import numpy as np

from isoline.numerics.competition import NO_CLAIM
from isoline.numerics.compiled import Bytes, Ints, f32
from isoline.numerics.reference import KEEP, LEARN, REPLACE
from isoline.numerics.template import PHI
from isoline.stages.detection import Detections
from isoline.stages.tracking.grouping import explain, join, split, take_hints
from isoline.stages.tracking.identity import is_ghost, is_real, jumped, may_be_emerging, recognise
from isoline.stages.tracking.scene import Scene
from isoline.stages.tracking.track import Track

COAST_SECONDS, LOST_SECONDS = 1.5, 4.0
FLEETING_SECONDS = 0.7
PROBATION = 1.0
UNPROVEN_SECONDS = 2.0
PROTECT_CONTRAST = 1.0
_HALO = np.ones((5, 5), np.uint8)


class Tracks:
    def __init__(self, remember: float) -> None:
        self.remember = remember
        self.tracks: list[Track] = []
        self.lost: list[Track] = []
        self._ids = 0

    def forget(self) -> None:
        """Start afresh, as after a cut. Ids are not used again."""
        self.tracks, self.lost = [], []

    def update(self, scene: Scene, detections: Detections) -> Bytes:
        """Follow every object into this frame. Returns what the background should do with each pixel."""
        labels = self._evolve(scene, detections)
        self._follow_jumps(scene)
        actions = np.full(labels.shape, LEARN, np.uint8)
        kept = []
        for track in self.tracks:
            if not track.visible:
                on_picture = (
                    0 < track.centre.real < labels.shape[1] and 0 < track.centre.imag < labels.shape[0]
                )
                if track.life.id and on_picture:
                    (kept if scene.time - track.seen < COAST_SECONDS else self.lost).append(track)
            elif is_ghost(track, scene) or scene.time - track.moved > (
                self.remember if track.life.id else UNPROVEN_SECONDS
            ):
                _mark(actions, track, REPLACE)
            else:
                kept.append(track)
                if track.life.id or (
                    scene.time - track.life.born < PROBATION
                    and track.contrast > PROTECT_CONTRAST * track.old_contrast
                ):
                    _mark(actions, track, KEEP)
        self.tracks = kept
        for track in list(kept):
            if track.visible and not track.life.id and is_real(track, scene):
                self._name(track, scene)
        for track in list(self.tracks):
            if track.visible and not track.life.hinted:
                self.tracks += split(track, scene, detections.smallest)
        for piece, host in join(self.tracks, scene).items():
            self.tracks.remove(piece)
            if piece.life.id and scene.time - piece.life.born > FLEETING_SECONDS:
                self.lost.append(piece)  # it may part again
            else:
                piece.life.heir = host.life
        self.lost = [track for track in self.lost if scene.time - track.seen < LOST_SECONDS]
        return actions

    def _evolve(self, scene: Scene, detections: Detections) -> Ints:
        seeds, smallest, hinted = detections
        owners = np.zeros(seeds.shape, np.int32)
        for track in self.tracks:
            track.predict(scene)
        if hinted:
            take_hints(self.tracks, scene, hinted)
        for label, track in enumerate(self.tracks, 1):
            track.reserve(owners, label)
        explain(self.tracks, scene, seeds, owners, smallest)
        bids = np.full((2, *seeds.shape), NO_CLAIM, f32)
        for track in self.tracks:
            track.claim(scene, bids)
        labels = np.zeros(seeds.shape, np.int32)
        for label, track in enumerate(self.tracks, 1):
            track.settle(scene, bids, labels, label)
        for label, track in enumerate(self.tracks, 1):
            track.learn(scene, labels, label)
        return labels

    def _follow_jumps(self, scene: Scene) -> None:
        vanished = [t for t in self.tracks if not t.visible and scene.time - t.seen < 1.5 * scene.step]
        for track in list(self.tracks) if vanished else ():
            if track.visible and track.shift is None and (before := jumped(track, vanished)):
                vanished.remove(before)
                self.tracks.remove(before)
                track.life, moved = before.life, track.centre - before.seen_at
                track.velocity = moved / (scene.time - before.seen)
                track.life.frames += 1

    def _name(self, track: Track, scene: Scene) -> None:
        unseen = [other for other in self.tracks if other.life.id and not other.visible]
        if before := recognise(track, unseen + self.lost, scene):
            (self.tracks if before in unseen else self.lost).remove(before)
            track.life.id, track.life.alone = before.life.id, before.life.alone
            track.usual, track.room = before.usual, before.room
        elif track.life.hinted or not may_be_emerging(track, unseen, scene):
            track.life.id = self._ids = self._ids + 1


def _mark(actions: Bytes, track: Track, action: int) -> None:
    top, left = max(0, track.top), max(0, track.left)
    phi = track.template[PHI, top - track.top :, left - track.left :]
    part = actions[top : top + phi.shape[0], left : left + phi.shape[1]]
    if part.size:
        inside = cv2.dilate((phi[: part.shape[0], : part.shape[1]] > 0).view(np.uint8), _HALO)
        np.copyto(part, action, where=inside.view(bool))
