"""All the tracks of a run, a frame at a time."""

from itertools import count

import numpy as np

from isoline.numerics.compiled import Bytes
from isoline.numerics.reference import KEEP, LEARN, REPLACE
from isoline.numerics.template import mark, pack
from isoline.stages.detection import Detections
from isoline.stages.tracking.births import explain, take_hints
from isoline.stages.tracking.grouping import join, split
from isoline.stages.tracking.identity import is_ghost, is_real, jumped, may_be_emerging, recognise
from isoline.stages.tracking.scene import Scene, overlap
from isoline.stages.tracking.track import Track

# Seconds after it was last seen for which an object: keeps its place in the competition; can get its id
# back; and can get it back if it left the picture, where others may enter.
COAST_SECONDS, LOST_SECONDS, DEPARTED_SECONDS = 1.5, 4.0, 1.0
# A track without an id shields the background only this long, and is absorbed if it stays put that long.
# So a false object cannot keep itself alive.
PROBATION_SECONDS, UNPROVEN_SECONDS = 1.0, 2.0
FLEETING_SECONDS = 0.7  # a piece younger than this when it joins an object was never one itself


class Tracks:
    def __init__(self, remember: float) -> None:
        self.remember = remember
        self.tracks: list[Track] = []
        self.lost: list[Track] = []
        self._ids = count(1)

    def forget(self) -> None:
        """Start afresh, as after a cut. Ids are not used again."""
        self.tracks, self.lost = [], []

    def update(self, scene: Scene, detections: Detections) -> Bytes:
        """Follow every object into this frame. Returns what the background should do with each pixel."""
        if self.tracks or detections.hinted or detections.seeds.any():
            self._evolve(scene, detections)
        self._follow_jumps(scene)
        actions = self._judge(scene)
        for track in list(self.tracks):
            if track.visible and not track.life.id and is_real(track, scene):
                self._name(track, scene)
        self._regroup(scene, detections.smallest)
        self.lost = [
            track
            for track in self.lost
            if scene.time - track.seen < (LOST_SECONDS if scene.shows(track.centre) else DEPARTED_SECONDS)
        ]
        return actions

    def _evolve(self, scene: Scene, detections: Detections) -> None:
        packed, owners = pack(scene.planes, scene.evidence), np.zeros(scene.evidence.shape, np.int32)
        for track in self.tracks:
            track.predict(scene, packed)
        if detections.hinted:
            take_hints(self.tracks, scene, detections.hinted)
        for label, track in enumerate(self.tracks, 1):
            track.reserve(scene, owners, label)
        explain(self.tracks, scene, detections.seeds, owners, detections.smallest)
        for track in self.tracks:
            track.claim(scene)
        owners.fill(0)
        for label, track in enumerate(self.tracks, 1):
            track.settle(scene, owners, label)
        for label, track in enumerate(self.tracks, 1):
            track.learn(scene, owners, label)

    def _follow_jumps(self, scene: Scene) -> None:
        vanished = [t for t in self.tracks if not t.visible and 0 < scene.time - t.seen < 1.5 * scene.step]
        for track in list(self.tracks) if vanished else ():
            if track.visible and track.shift is None and (before := jumped(track, vanished)):
                vanished.remove(before)
                self.tracks.remove(before)
                moved, track.life = track.centre - before.seen_at, before.life
                track.velocity = moved / (scene.time - before.seen)
                track.life.frames += 1
        for track in vanished:
            covers = [other for other in self.tracks if other.visible and overlap(other.box, track.box)]
            track.host = max(covers, key=lambda other: overlap(other.box, track.box)).life if covers else None

    def _judge(self, scene: Scene) -> Bytes:
        """Let go of what has left, was never there, or has become background."""
        actions, kept = np.full(scene.evidence.shape, LEARN, np.uint8), list[Track]()
        for track in self.tracks:
            life, window = track.life, (track.template, track.left, track.top)
            if not track.visible:
                if life.id:
                    coasts = scene.shows(track.centre) and scene.time - track.seen < COAST_SECONDS
                    (kept if coasts else self.lost).append(track)
            elif is_ghost(track, scene) or scene.time - track.moved > (self.remember if life.id else UNPROVEN_SECONDS):
                mark(*window, actions, REPLACE)
            else:
                kept.append(track)
                if life.id or (scene.time - life.born < PROBATION_SECONDS and track.contrast > track.old_contrast):
                    mark(*window, actions, KEEP)
        self.tracks = kept
        return actions

    def _name(self, track: Track, scene: Scene) -> None:
        unseen = [other for other in self.tracks if other.life.id and not other.visible]
        if before := recognise(track, unseen + self.lost, scene):
            (self.tracks if before in unseen else self.lost).remove(before)
            track.life.id, track.life.alone, track.life.arrived = (
                before.life.id,
                before.life.alone,
                before.life.arrived,
            )
            track.usual, track.room = before.usual, before.room
        elif track.life.hinted or not may_be_emerging(track, self.tracks, scene):
            track.life.id = next(self._ids)
        if track.life.id:
            track.life.parent = None  # or a long run would keep every ancestor

    def _regroup(self, scene: Scene, smallest: int) -> None:
        for track in list(self.tracks):
            if track.visible and not track.life.hinted:
                self.tracks += split(track, scene, smallest)
        for piece, host in join(self.tracks, scene).items():
            self.tracks.remove(piece)
            if piece.life.id and scene.time - piece.life.born > FLEETING_SECONDS:
                piece.host = host.life
                self.lost.append(piece)  # it may part again
            else:
                piece.life.heir = host.life
