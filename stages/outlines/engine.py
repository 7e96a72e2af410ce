"""What the three methods share: the loop that drives an engine of level sets, and tracing its outlines."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import cv2

from isoline.numerics.compiled import Bytes, Floats
from isoline.numerics.contours import outline
from isoline.numerics.looks import colours_of
from isoline.pipeline import Contour, Frame, Frames
from isoline.pipeline.boxes import BoxXYWH, overlaps
from isoline.pipeline.objects import Points
from isoline.stages.evidence.background import Background
from isoline.stages.evidence.camera import Camera
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.pace import Pace
from isoline.stages.outlines.hints import Detected, Hints
from isoline.stages.outlines.records import SURE, Outline, Outlines, Verdicts
from isoline.stages.outlines.seeds import Detections
from isoline.stages.outlines.steering import Steering
from isoline.stages.sources.decoding import Smeared

LOOK_SECONDS = 0.06  # between measurements of an outline's colours, which change slowly
AGREES = 0.5  # the overlap from which an outline has a say in the extent that a detector gives
CRUMB = 2.5  # pixels of the grid: pieces and holes this small are noise


class LevelSet(NamedTuple):
    """An engine's result, on a window of the grid. The fields from `shift` on are those of an `Outline`."""

    key: int
    phi: Floats | None  # None while it is out of sight
    left: int
    top: int
    whole: BoxXYWH | None = None  # if that is not just the box round what is visible
    shift: complex | None = None
    support: float = SURE
    edge: float | None = None
    stirring: bool = True
    hidden: float = 0.0
    parent: int = 0
    restless: float = 0.0
    grid: Grid | None = None  # if it is not on the frame's own


class Engine:
    """One method's level sets. Boxes are on the grid, with the top-left pixel's corner at (0, 0)."""

    def __init__(self) -> None:
        self.keys = count(1)
        self.guides: dict[int, BoxXYWH] = {}  # the box that each level set is held to, if any

    def predict(self, frame: Frame, step: float) -> None:
        """Carry the level sets on to a frame that is `step` seconds later."""
        raise NotImplementedError

    def expected(self) -> dict[int, BoxXYWH]:
        """Where that has put each."""
        raise NotImplementedError

    def steer(self, key: int | None, box: BoxXYWH, mask: Bytes, left: int, top: int, sure: bool) -> int:
        """Hold a level set to a detector's box, or start one from the mask. Returns its key, new unless `sure`."""
        raise NotImplementedError

    def release(self, key: int) -> None:
        """Let a level set go free of its box."""
        self.guides.pop(key, None)

    def carry_guide(self, key: int, shift: complex) -> None:
        if box := self.guides.get(key):
            self.guides[key] = box.moved(shift)

    def evolve(self, frame: Frame) -> list[LevelSet]:
        raise NotImplementedError

    def obey(self, frame: Frame, verdicts: Verdicts) -> None:
        """Take in what identity made of this frame."""
        for key in verdicts.unfound:
            self.release(key)

    def forget(self) -> None:
        """Start afresh, as after a cut. Only an engine that remembers shapes has need to."""


def _nested(points: Points, rings: list[list[int]]) -> tuple[Contour, ...]:
    """Give each hole to the innermost ring round it. Rings were traced from the top, so that is the last one."""
    start, (outers, holes) = 0, (both := (list[Points](), list[Points]()))
    for end, is_hole in rings:
        both[is_hole].append(points[start:end])
        start = end
    owned: list[list[Points]] = [[] for _ in outers]
    for hole in holes:
        point = tuple(hole[0].tolist())
        around = (i for i in range(len(outers) - 1, 0, -1) if cv2.pointPolygonTest(outers[i], point, False) > 0)
        owned[next(around, 0)].append(hole)
    return tuple(map(Contour, outers, map(tuple, owned)))


def _traced(level_set: LevelSet, grid: Grid, detected: Detected | None, look: bool) -> Outline | None:
    key, phi, left, top, whole, shift, support, edge, stirring, hidden, parent, restless, own = level_set
    zoom, grid = (own.size[0] / grid.size[0], own) if own else (1.0, grid)
    if shift is not None:
        shift = complex(shift.real * grid.to_source.item(0, 0), shift.imag * grid.to_source.item(1, 1))
    traced = None if phi is None else outline(phi, left, top, grid.to_source, CRUMB)
    if phi is None or traced is None or not traced[2][0] > 0:
        if detected is None:
            return None
        box, centre = detected.box, (detected.box.centre.real, detected.box.centre.imag)
        return Outline(key, (), box, centre, 0, box, shift, stirring=False, hidden=1, parent=parent, detected=detected)
    points, rings, (area, x, y, *sides) = traced
    box, contours = BoxXYWH(*sides), (Contour(points),) if len(rings) == 1 else _nested(points, rings.tolist())
    extent = detected.box if detected else grid.box_in_source(whole) if whole else box
    if detected and not hidden and overlaps(box, extent).item() > AGREES:  # two measures of one thing
        extent = BoxXYWH(*((ours + theirs) / 2 for ours, theirs in zip(box, extent, strict=True)))
    first, last = (whole.y, whole.y + whole.height) if whole else (top, top + len(phi))
    colours = colours_of(phi, left, top, float(first), float(last), grid.planes) if look or shift is None else None
    return Outline(
        key,
        contours,
        box,
        (x, y),
        area,
        extent,
        shift,
        support,
        edge,
        stirring,
        hidden,
        colours,
        parent,
        detected,
        restless,
        zoom,
    )


def outlined(frames: Frames, engine: Engine, discover: bool | None = None) -> Iterator[Frame]:
    """Drive an engine, and put its `Outlines` on each frame."""
    pace, steering, verdicts, has_detector = Pace(), Steering(), Verdicts(), False
    looked = -LOOK_SECONDS
    for frame in frames:
        pace.tick(frame.time)
        grid, hints, cut = frame[Grid], frame.get(Hints), (frame.get(Camera) or Camera()).cut
        if cut:
            engine.forget()
        engine.predict(frame, pace.step)
        searched = hints is not None and (hints.complete or len(hints.boxes) + len(hints.masks) > 0)
        detected = steering.steer(engine, frame, hints) if hints and searched else {}
        level_sets = engine.evolve(frame)
        steering.follow(level_sets)
        if look := pace.time - looked >= LOOK_SECONDS:
            looked = pace.time
        found = (_traced(level_set, grid, detected.get(level_set.key), look) for level_set in level_sets)
        has_detector |= frame.stream.has_detector or (hints is not None and hints.complete)
        wish = frame[Detections].discover if Detections in frame and discover is None else discover
        verdicts.index = frame.index
        discovers = not has_detector if wish is None else wish
        spoilt = Smeared in frame, Background in frame and frame[Background].relit
        yield frame.add(Outlines(tuple(filter(None, found)), cut, searched, discovers, verdicts, *spoilt))
        engine.obey(frame, verdicts)
