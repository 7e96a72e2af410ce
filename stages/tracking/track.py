"""One followed object: its level set, and what is remembered of it."""

import math
from dataclasses import dataclass

import numpy as np

from isoline.numerics.competition import absorb, claim, occupy, reserve, settle, window_of
from isoline.numerics.compiled import Bytes, Ints, f32
from isoline.numerics.levelset import LIMIT
from isoline.numerics.parzen import BINS
from isoline.numerics.template import COLOUR, PHI, SEARCH, SHAPE, locate, mean_flow, reframe, remember
from isoline.stages.tracking.scene import Box, Scene, sides, union

# An object's size, as a length, is the square root of its area.
REACH, REACH_SHARE = 2.0, 0.08  # pixels, plus a share of its size, by which an outline can grow in a frame
SURROUND = 2  # pixels beyond that, which supply the densities of its surroundings

# Seconds over which each memory forgets: usually, and while other things are in the way.
GROW_SECONDS, CROWDED_GROW_SECONDS = 0.12, 1.0
SHRINK_SECONDS, OBSCURED_SHRINK_SECONDS, HIDE_SECONDS = 0.3, 2.0, 4.0
DENSITY_SECONDS, CROWDED_DENSITY_SECONDS = 0.5, 5.0
VELOCITY_SECONDS, CROWDED_VELOCITY_SECONDS = 0.3, 0.8
RECOLOUR_SECONDS, MEASURE_SECONDS, USUAL_SECONDS, ROOM_SECONDS = 0.15, 0.3, 1.0, 20.0

STIFFNESS, CROWDED_STIFFNESS = 24.0, 200.0  # grey levels for straying one size from where it was expected
POOR_MATCH = 20.0  # grey levels a pixel, past which the flow is asked for a second opinion
CROWDED = 0.05  # the share of its shape behind others, from which it is crowded
OBSCURED, VISIBLE = 0.7, 0.15  # shares of its area under which it is partly hidden, and wholly
LEAST_SUPPORT = -0.5  # nats: under this mean evidence an outline holds only background
KNOWN_SECONDS, MOST_ROOM = 2.0, 1.5  # the age at which its room is known, and the most times that it needs at once
STIRRING = 0.1  # the share of its pixels that must change for it to stir
ASTIR, ASTIR_SHARE, RESTING_SECONDS = 2.0, 0.05, 1.0  # it rests once it has stayed this near for this long


@dataclass(eq=False)
class Life:
    """An object's identity. Frames that are held back refer to it, so it can be settled after the fact."""

    born: float
    arrived: bool  # it came in over the border or was there at the start, so it is no piece of something else
    id: int = 0  # 0 until it is confirmed
    hinted: bool = False  # the user pointed it out
    frames: int = 0  # in which it was visible
    stirs: int = 0  # of those, the ones in which it changed
    travel: complex = 0j  # since it was born
    furthest: float = 0.0
    alone: float = 0.0  # seconds spent touching no other object
    parent: "Life | None" = None  # the object that it split from
    heir: "Life | None" = None  # the object that it turned out to be a piece of

    @property
    def final_id(self) -> int:
        return self.heir.final_id if self.heir else self.id


class Track:
    """Positions and velocities are complex numbers, x + iy, in pixels of the grid and seconds."""

    def __init__(self, mask: Bytes, left: int, top: int, scene: Scene) -> None:
        self.left, self.top = left, top  # of the template's window
        self.template = np.zeros((5, 1, 1), f32)
        self.template[PHI] = -LIMIT
        self.box: Box = (left, top, left + mask.shape[1], top + mask.shape[0])  # round the whole shape
        self.life = Life(scene.time, scene.time == scene.began or not scene.holds(self.box))
        self.size = self.area = self.usual = float(np.count_nonzero(mask))  # whole; visible; whole of late
        self.room = 0.0  # the largest area that its box has had of late, on its own
        self.adopt(mask, left, top, scene)
        self.counts = np.zeros((len(scene.codes), BINS), f32)
        absorb(self.counts, self.template, self.left, self.top, scene.codes, 1.0)
        self.velocity = complex(*mean_flow(self.template, self.left, self.top, scene.flow)) / (scene.step or 1)
        self.centre = complex(left + mask.shape[1] / 2, top + mask.shape[0] / 2)
        self.shift: complex | None = None  # since the frame before, if it was there
        self.seen = self.moved = scene.time
        self.seen_at = self.rests_at = self.centre
        self.visible = self.stirring = True
        self.host: Life | None = None  # the object that it vanished into
        self.covered = 0.0  # the share of the shape behind other objects
        # Its mean evidence, and the edge across its outline in the picture and in the reference.
        self.support = self.contrast = self.old_contrast = 0.0
        self.parted_at = 0j, 0j  # where a gap opened in it, and how far it had travelled by then
        self.apart = self.ghostly = self.joined = 0.0  # how long it has been in pieces, a ghost, and a piece

    @property
    def reach(self) -> float:
        return REACH + REACH_SHARE * math.sqrt(self.size)

    @property
    def crowded(self) -> bool:
        return self.covered > CROWDED

    @property
    def obscured(self) -> bool:
        return self.area < OBSCURED * self.usual

    def outgrown_by(self, box: Box, scene: Scene) -> bool:
        """Whether taking in a box would need far more room than it has been seen to."""
        known = scene.time - self.life.born > KNOWN_SECONDS and scene.holds(self.box)
        return known and math.prod(sides(union(self.box, box))) > MOST_ROOM * self.room > 0

    def _fit_window(self) -> None:
        margin = int(self.reach) + SURROUND
        left, top = self.box[0] - margin, self.box[1] - margin
        width, height = self.box[2] + margin - left, self.box[3] + margin - top
        self.template = reframe(self.template, left - self.left, top - self.top, width, height)
        self.left, self.top = left, top

    def adopt(self, mask: Bytes, left: int, top: int, scene: Scene) -> None:
        """Take pixels into the shape."""
        height, width = mask.shape
        self.box = union(self.box, (left, top, left + width, top + height))
        self._fit_window()
        part = self.template[:, top - self.top :, left - self.left :][:, :height, :width]
        inside = mask.view(bool)
        part[PHI][inside], part[SHAPE][inside] = LIMIT, 0.75
        np.copyto(part[COLOUR:], window_of(scene.planes, left, top, width, height), where=inside)

    def move(self, dx: int, dy: int) -> None:
        left, top, right, bottom = self.box
        self.left, self.top, self.box = self.left + dx, self.top + dy, (left + dx, top + dy, right + dx, bottom + dy)

    def predict(self, scene: Scene, packed: Ints) -> None:
        """Move the shape to where it fits best, near where its velocity or the flow would put it."""
        expected = self.velocity.real * scene.step, self.velocity.imag * scene.step
        stiffness = CROWDED_STIFFNESS if self.crowded or self.obscured else STIFFNESS
        stiffness *= min(1, self.life.frames / 3) / (self.size + 50)
        window = self.template, self.left, self.top
        best = locate(*window, packed, expected, expected, stiffness)
        if self.visible and best[2] > POOR_MATCH:
            guess = mean_flow(*window, scene.flow)
            if math.dist(guess, expected) > SEARCH / 4:
                best = min(best, locate(*window, packed, guess, expected, stiffness), key=lambda fit: fit[2])
        dx, dy, _ = best
        self.shift = complex(dx, dy)
        self.move(dx, dy)
        self._fit_window()

    def reserve(self, scene: Scene, owners: Ints, label: int) -> None:
        self._distance = reserve(self.template, self.left, self.top, self.reach, owners, label, scene.bids)

    def claim(self, scene: Scene) -> None:
        window = self.template, self.left, self.top, self._distance, self.reach
        self._claims = claim(
            *window, self.counts, scene.codes, scene.planes, scene.evidence, scene.bids, self.life.hinted
        )

    def take(self, scene: Scene, labels: Ints, label: int) -> tuple[float, float, float, float, float]:
        """Take its pixels in `labels`, and measure them: see `occupy`."""
        window = self.template, self.left, self.top
        return occupy(*window, labels, label, scene.evidence, scene.changes, scene.planes, scene.model)

    def settle(self, scene: Scene, labels: Ints, label: int) -> None:
        settle(self.template, self.left, self.top, self._claims, scene.bids, scene.planes)
        self.area, support, activity, contrast, old_contrast = self.take(scene, labels, label)
        self.visible = self.area >= max(4, VISIBLE * self.size) and (support > LEAST_SUPPORT or self.life.hinted)
        if self.visible:
            self.life.frames += 1
            rate = max(scene.blend(MEASURE_SECONDS), 1 / self.life.frames)
            self.support += rate * (support - self.support)
            self.stirring = activity > STIRRING or scene.roaming
            self.life.stirs += self.stirring
            self.contrast += rate * (contrast - self.contrast)
            self.old_contrast += rate * (old_contrast - self.old_contrast)

    def learn(self, scene: Scene, labels: Ints, label: int) -> None:
        """Update the memory. It changes slowly while other things are in the way, and not at all unseen."""
        window, crowded = (self.template, self.left, self.top), self.crowded
        rates = 0.0, 0.0, 0.0, 0.0
        if self.visible:
            grow = scene.blend(CROWDED_GROW_SECONDS if crowded else GROW_SECONDS)
            shrink = scene.blend(OBSCURED_SHRINK_SECONDS if self.obscured else SHRINK_SECONDS)
            rates = grow, shrink, scene.blend(HIDE_SECONDS), scene.blend(RECOLOUR_SECONDS)
            absorb(
                self.counts, *window, scene.codes, scene.blend(CROWDED_DENSITY_SECONDS if crowded else DENSITY_SECONDS)
            )
        self.size, hidden, x, y, left, top, right, bottom = remember(*window, scene.planes, labels, label, rates)
        self.covered = hidden / self.size
        if right > left:
            self.box = left, top, right, bottom
        before, self.centre = self.centre, complex(x, y)
        if self.visible:
            self.seen, self.seen_at = scene.time, self.centre
            if self.shift is not None and scene.step:
                self._learn_motion(scene, self.shift, self.centre - before)
            if not crowded:
                rate = max(scene.blend(USUAL_SECONDS), 1 / self.life.frames)
                self.usual += rate * (self.size - self.usual)
                self.room += (
                    rate * max(0, math.prod(sides(self.box)) - self.room) - scene.blend(ROOM_SECONDS) * self.room
                )

    def _learn_motion(self, scene: Scene, shift: complex, moved: complex) -> None:
        # The centroid supplies the fraction of a pixel, but also jumps when the shape changes.
        fraction = moved - shift
        moved = shift + fraction / max(1, abs(fraction) / 0.7)
        rate = scene.blend(CROWDED_VELOCITY_SECONDS if self.crowded else VELOCITY_SECONDS)
        self.velocity += max(rate, 1 / max(1, self.life.frames - 0.5)) * (moved / scene.step - self.velocity)
        self.life.travel += shift
        self.life.furthest = max(self.life.furthest, abs(self.life.travel))
        if scene.roaming or abs(self.centre - self.rests_at) > ASTIR + ASTIR_SHARE * math.sqrt(self.size):
            self.moved, self.rests_at = scene.time, self.centre
