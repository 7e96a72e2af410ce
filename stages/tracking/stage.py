"""The tracking stage."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from isoline.numerics.compiled import f32
from isoline.numerics.template import PHI
from isoline.pipeline import Frame, Frames, TrackedObject, stage
from isoline.pipeline.objects import State
from isoline.stages.background import Background, in_step
from isoline.stages.camera import Camera
from isoline.stages.detection import Detections
from isoline.stages.evidence import Evidence
from isoline.stages.flow import flow_or_rest
from isoline.stages.grid import Grid
from isoline.stages.mixture import Difference
from isoline.stages.outlines import Sighting, sighting
from isoline.stages.rehearsal import rehearse
from isoline.stages.smoothing import Features
from isoline.stages.tracking.scene import Scene
from isoline.stages.tracking.track import RESTING_SECONDS, Life, Track
from isoline.stages.tracking.tracker import Tracks

# A file's frames wait this long, so that an object confirmed late is outlined from its first frame.
HOLD_SECONDS, HOLD_FRAMES = 0.8, 24
REMEMBER_SECONDS = 120.0
PIECE_GAP = 1.0  # sizes: what joins an object counts as its piece in the frames before only if it was this near

Seen = list[tuple[Life, Sighting]]


def _scene(frame: Frame, began: float, step: float) -> Scene:
    planes, evidence = frame[Grid].planes, frame[Evidence].log_odds
    background, difference = frame.get(Background), frame.get(Difference)
    return Scene(
        frame.time,
        began,
        step,
        planes,
        frame[Features].codes,
        evidence,
        difference.log_odds if difference else evidence,
        flow_or_rest(frame),
        background.model if background else np.zeros(planes.shape, f32),
        np.empty((2, *evidence.shape), f32),
        background is None,
    )


def _sighting(track: Track, scene: Scene, grid: Grid) -> Sighting | None:
    state: State = "resting" if scene.time - track.moved > RESTING_SECONDS else "moving"
    whole = None
    if track.crowded or track.obscured:
        state, whole = "partly hidden", track.box
    return sighting(track.template[PHI], track.left, track.top, grid, track.velocity, state, whole)


def _finished(frame: Frame, seen: Seen) -> Frame:
    whole: dict[int, Sighting] = {}
    for life, sight in sorted(seen, key=lambda one: one[0].heir is not None):
        if (identity := life.final_id) and identity not in whole:
            whole[identity] = sight
        elif identity and whole[identity].gap_to(sight) < PIECE_GAP * math.sqrt(whole[identity].area):
            whole[identity] = whole[identity].joined(sight)
    return frame.replace(objects=[whole[identity].named(identity) for identity in sorted(whole)])


@stage(
    needs=[Grid, Evidence, Features, Detections],
    provides=[TrackedObject],
    role="closes loop",
    prepare=rehearse("fused"),
    check=in_step,
)
def track_contours(frames: Frames, *, causal: bool = False, remember: float = REMEMBER_SECONDS) -> Iterator[Frame]:
    """Follow each object with a level set of its own. One that rests for `remember` seconds becomes background."""
    tracks, scene = Tracks(remember), None
    held: deque[tuple[Frame, Seen]] = deque()
    for frame in frames:
        scene = _scene(frame, scene.began, frame.time - scene.time) if scene else _scene(frame, frame.time, 0.0)
        if (camera := frame.get(Camera)) and camera.cut:
            tracks.forget()
        actions = tracks.update(scene, frame[Detections])
        if background := frame.get(Background):
            background.actions = actions
        grid = frame[Grid]
        held.append((frame, [(t.life, s) for t in tracks.tracks if t.visible and (s := _sighting(t, scene, grid))]))
        wait = 0 if causal or frame.stream.live else HOLD_SECONDS
        while held and (frame.time - held[0][0].time >= wait or len(held) > HOLD_FRAMES):
            yield _finished(*held.popleft())
    while held:
        yield _finished(*held.popleft())
