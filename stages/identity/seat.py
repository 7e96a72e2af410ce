"""One of a known number of animals: its own shape, and where it is expected.

Costs are in nats, a size is the square root of an area, and time goes by frames.
"""

import math

from isoline.stages.identity.clumps import Form

FURTHEST = 12.0  # the most that any leap costs
LEAST_SPREAD = 0.15  # sizes by which it may miss its expected place
MOMENTUM = 0.8  # the share of its step that it is expected to repeat
AGILITY = 0.5, 0.8  # the share of a change of step that is believed: of a fitted body, and of an outline
TURNING = 3.0, 4.0  # for a slim body turning across its axis, and for a tapered one turning about
TAPERED = 0.45  # the taper from which a body's two ends are plainly different
ALIKE = 0.25  # the log ratio within which an outline has a body's area and slimness
LEARNING = 30  # frames over which an animal's own shape is averaged


def turning(first: Form, second: Form) -> float:
    """The cost of one becoming the other, by the ways that they face."""
    turn = second.angle - first.angle
    across = min(first.slimness, second.slimness, 1) * math.sin(turn) ** 2
    return TURNING[0] * across + TURNING[1] * min(max(0, -first.taper * second.taper * math.cos(turn)) / TAPERED**2, 1)


class Seat:
    """One animal, for as long as it is followed rightly."""

    def __init__(self, usual: Form) -> None:
        self.form, self.placed = usual._replace(taper=abs(usual.taper)), False
        self.step, self.miss = 0j, 0.0  # its last one, and by how much it usually misses the expected one
        self.unseen = self.crowded = self.frames = 0
        self.expected, self.spread = 0j, math.inf
        self.key = 0  # the tracker's id for it, when it last had one to itself

    def start_as(self, form: Form) -> None:
        self.form, self.placed = form, True

    def predict(self) -> None:
        spread = max(LEAST_SPREAD * math.sqrt(self.form.area), 1.5 * self.miss) + abs(self.step) / 3
        self.expected = self.form.place + MOMENTUM * self.step
        self.spread = spread * (1 + self.unseen) ** 0.7 if self.placed else math.inf

    def cost(self, form: Form) -> float:
        """Of being that outline or body now."""
        if not self.placed:
            return 0.0
        leap = 2 * math.log1p((abs(form.place - self.expected) / self.spread) ** 2)
        return leap + turning(self.form, form) / (1 + self.unseen)

    def unlikeness(self, form: Form) -> float:
        return max(abs(math.log(form.area / self.form.area)), abs(form.slimness - self.form.slimness) / 2)

    def move(self, form: Form, own_outline: bool, learn: bool, usual: Form) -> None:
        """`learn` says that it is seen whole and by itself."""
        own = self.form
        if self.placed and not self.unseen:
            self.miss += (min(abs(form.place - self.expected), 3 * self.spread) - self.miss) / LEARNING
            self.step += (form.place - own.place - self.step) * AGILITY[own_outline]
        # Its wider end stays in front, and where that says little it turns the shorter way.
        if math.cos(form.angle - own.angle) * self.placed + 2.5 * own.taper * form.taper / TAPERED**2 < 0:
            form = form._replace(angle=form.angle + math.pi, taper=-form.taper)
        self.frames += learn
        # One that looks quite different is more likely joined by another, or half hidden, than changed.
        now, before = (abs(math.log(one.area / usual.area)) for one in (form, own))
        odd = self.unlikeness(form) > 1.5 * ALIKE and now > before
        rate = learn / min(self.frames + 2, LEARNING) / (10 if odd else 1)
        area, slimness, taper = (old + rate * (new - old) for old, new in zip(own[2:], form[2:], strict=True))
        self.form, self.placed, self.unseen = Form(form.place, form.angle, area, slimness, taper), True, 0

    def lose(self) -> None:
        self.unseen, self.step = self.unseen + 1, self.step / 2
