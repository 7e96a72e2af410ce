"""The default engine: level sets that remember their shapes and colours, and compete for pixels."""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, f32
from isoline.numerics.lockstep import CROWDED, MEMORIES, OBSCURED, STATE, compete, mark_all, predict, reserve_all
from isoline.numerics.reference import KEEP, LEARN, REPLACE, TEXTURE
from isoline.pipeline import Frame, Frames, stage
from isoline.pipeline.boxes import BoxXYWH, overlaps
from isoline.stages.evidence.background import Background, in_step
from isoline.stages.evidence.flow import flow_or_rest
from isoline.stages.evidence.grid import Grid
from isoline.stages.evidence.mixture import Difference
from isoline.stages.evidence.odds import Evidence
from isoline.stages.evidence.smoothing import Features
from isoline.stages.outlines import topology
from isoline.stages.outlines.engine import Engine, LevelSet, outlined
from isoline.stages.outlines.records import Outlines, Verdicts
from isoline.stages.outlines.seeds import Detections
from isoline.stages.outlines.specks import Dots
from isoline.stages.outlines.templates import Templates

COAST_SECONDS = 1.5  # for which a real thing that is out of sight keeps its place in the competition
PROBATION_SECONDS = 1.0  # for which one that is not yet known to be real shields the background
AROUND = 12  # pixels of the grid, within which restless scenery may have swung out
STIRRING = 0.1  # the share of its pixels that must change for it to stir

# A level set that has agreed with its boxes is trusted over any one of them, which may well be round two things.
ASTRAY, TRUSTED, AGREEMENT_RATE = 0.3, 0.6, 0.2  # overlaps under which it starts again, and over which it is trusted
SLACK, TRUSTED_SLACK, LOOSENING = 0.02, 0.4, 0.3  # sizes that it may stick out of its box; and more each second
FAVOUR, TRUSTED_FAVOUR, FADING = 2.3, 1.5, 0.6  # nats against other level sets; and what is left of that after a miss
FRESH_SECONDS = 0.9  # for which a box says more of its extent than an untrusted level set does


def _view(names: str) -> np.dtype[Any]:
    """Of some fields of the states. Picking them by name would take longer than reading them."""
    return np.zeros(0, STATE)[names.split()].dtype


_MEASURES = _view(
    "key parent offset left top width height x0 y0 x1 y1 dx dy area usual covered support activity contrast"
    " old_contrast visible guided carried real"
)
_STANDING = _view("key real age contrast old_contrast visible guided unseen x y activity")


class Fused(Engine):
    def __init__(self) -> None:
        super().__init__()
        self.all, self.dots = Templates(0, self.keys), Dots(self.keys)

    def forget(self) -> None:
        self.all.keep(np.zeros(len(self.all), bool))
        self.dots.all = []

    def predict(self, frame: Frame, step: float) -> None:
        if not self.all.counts.shape[1]:
            self.all = Templates(len(frame[Features].codes), self.keys)
        every = self.all
        every.step, every.planes, every.flow = step, frame[Grid].planes, flow_or_rest(frame)
        pool = np.zeros(0, f32)
        if len(every):
            pool = predict(every.sets, every.pool, every.planes, frame[Evidence].log_odds, every.flow, step, LOOSENING)
        every.repool(pool)

    def _guide(self, state: Any) -> BoxXYWH | None:
        """Its box, carried along, if that is the better guide to where it is."""
        if state["guided"] and state["unboxed"] < FRESH_SECONDS and state["agreement"] < TRUSTED:
            return BoxXYWH.between(*(float(state[side]) for side in ("gx0", "gy0", "gx1", "gy1")))
        return None

    def expected(self) -> dict[int, BoxXYWH]:
        return {int(state["key"]): self._guide(state) or self.all.box(i) for i, state in enumerate(self.all.sets)}

    def steer(self, key: int | None, box: BoxXYWH, mask: Bytes, left: int, top: int, sure: bool) -> int:
        every, fit = self.all, 0.0
        if key is None:
            place = every.start(mask, left, top)
        else:
            place = int(np.flatnonzero(every.sets["key"] == key)[0])
            fit = overlaps(box, every.box(place)).item() * every[place]["visible"]
            if fit < ASTRAY:
                every.adopt(place, mask, left, top)
            if not sure:
                every.rekey(place)
        state = every[place]
        # A level set that has no evidence of its own only repeats its boxes.
        agreement = max(state["agreement"], ASTRAY)
        state["agreement"] = agreement + AGREEMENT_RATE * (fit * (state["support"] > 1) - agreement)
        slack, state["favour"] = (TRUSTED_SLACK, TRUSTED_FAVOUR) if state["agreement"] > TRUSTED else (SLACK, FAVOUR)
        state["gx0"], state["gy0"], state["gx1"], state["gy1"] = box.xyxy
        state["guided"], state["unseen"], state["unboxed"] = True, 0, 0
        state["slack"] = 1 + slack * math.sqrt(state["whole"])
        return int(state["key"])

    def release(self, key: int) -> None:
        for place in np.flatnonzero(self.all.sets["key"] == key).tolist():
            self.all[place]["guided"] = False
            self.all[place]["favour"] *= FADING

    def evolve(self, frame: Frame) -> list[LevelSet]:
        return self._evolve(frame) + self.dots.follow(frame, self.all.step)

    def _evolve(self, frame: Frame) -> list[LevelSet]:
        every, evidence, (seeds, smallest, _) = self.all, frame[Evidence].log_odds, frame[Detections]
        if not len(every) and not seeds.any():
            return []
        background, difference = frame.get(Background), frame.get(Difference)
        owners, bids = np.zeros(evidence.shape, np.int32), np.empty((2, *evidence.shape), f32)
        reserve_all(every.sets, every.pool, owners, bids, False)
        if topology.explain(every, seeds, owners, smallest):
            reserve_all(every.sets, every.pool, owners, bids, True)
        if background and background.relit:
            every.counts[:] = 0
        was_hidden = every.sets["unseen"] > 0
        changes = difference.log_odds if difference else evidence
        model = background.expected if background else np.zeros(every.planes.shape, f32)
        pictures = frame[Features].codes, every.planes, evidence, changes, model
        rates = 1 - np.exp(-every.step / MEMORIES)
        compete(every.sets, every.pool, every.counts, *pictures, bids, rates, every.step or 1.0, smallest)
        topology.follow_jumps(every)
        for place in np.flatnonzero(was_hidden & every.sets["visible"] & ~every.sets["guided"]).tolist():
            every.rekey(place)  # what it has found again may be another thing
        return list(self._level_sets(background))

    def _level_sets(self, background: Background | None) -> Iterator[LevelSet]:
        has_background = background is not None
        for place, row in enumerate(self.all.sets.view(_MEASURES).tolist()):
            key, parent, offset, left, top, width, height, x0, y0, x1, y1, dx, dy, area, usual = row[:15]
            covered, support, activity, contrast, old_contrast, visible, guided, carried, real = row[15:]
            if visible or guided:
                hidden = max(covered, 1 - area / usual if area < OBSCURED * usual else 0)
                hidden *= hidden > CROWDED
                around = np.s_[TEXTURE, max(0, y0 - AROUND) : y1 + AROUND, max(0, x0 - AROUND) : x1 + AROUND]
                whole = guided and self._guide(self.all[place])
                yield LevelSet(
                    key,
                    self.all.pool[offset : offset + width * height].reshape(height, width) if visible else None,
                    left,
                    top,
                    whole or (BoxXYWH.between(x0, y0, x1, y1) if hidden else None),
                    complex(dx, dy) if carried else None,
                    support,
                    math.log((contrast + 1) / (old_contrast + 1)) if has_background else None,
                    activity > STIRRING or not has_background,
                    hidden,
                    parent,
                    cv2.mean(background.model[around])[0] if background and visible and not real else 0.0,
                )

    def obey(self, frame: Frame, verdicts: Verdicts) -> None:
        super().obey(frame, verdicts)
        self.dots.obey(frame, verdicts)
        every, (_, height, width) = self.all, self.all.planes.shape
        actions, kept, places = [], [], {}
        for place, row in enumerate(every.sets.view(_STANDING).tolist()):
            key, real, age, new, old, visible, guided, unseen, x, y, activity = row
            if not real and (real := key in verdicts.real):
                every[place]["real"] = True
            on_trial, false = age * every.step < PROBATION_SECONDS and new > old, key in verdicts.scenery
            coasts = (real or guided) and unseen < COAST_SECONDS and 0 < x < width and 0 < y < height
            # What still changes may be part of something that passes, and must not be copied into the background.
            actions.append(
                (REPLACE if activity <= STIRRING else LEARN) if false else KEEP if real or on_trial else LEARN
            )
            kept.append(bool(key) and not false and (visible or coasts))
            places[key] = place
        if background := frame.get(Background):
            background.actions = np.full((height, width), LEARN, np.uint8)
            mark_all(every.sets, every.pool, np.array(actions, np.uint8), background.actions)
        for piece, host in verdicts.hosts.items():
            both = piece in places and host in places and kept[places[piece]] and kept[places[host]]
            if both and topology.join(every, places[piece], places[host]):
                kept[places[piece]] = False
        if not all(kept):
            every.keep(np.array(kept))
        for place in np.flatnonzero(every.sets["parts"] > 1).tolist():
            topology.split(every, place, frame[Detections].smallest)


@stage(needs=[Grid, Evidence, Features, Detections], provides=[Outlines], check=in_step, role="opens loop")
def outline_fused(frames: Frames) -> Iterator[Frame]:
    """Follow each patch of evidence with a level set of its own."""
    return outlined(frames, Fused())
