"""Real? One running score for each path, in nats."""

import math

from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path

CELLS, FORGIVEN_SECONDS = 16, 30.0  # across the picture, in each of which false things are counted, and for how long
FEWEST_FRAMES = 3  # that can prove a thing, however far apart they are
SURE_SCORE, USUAL_BOXES = 0.98, 500  # a score above this says no more; and how many make a detector's usual one


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Existence:
    def __init__(self, parameters: Parameters, remember: float) -> None:
        self.parameters, self.remember = parameters, remember
        self._false: dict[tuple[int, int], tuple[float, float]] = {}  # a count, and when it was right
        self._searched = self._interval = 0.0  # when a detector last looked, and how long after the time before
        self._usual_odds, self._boxes = 0.0, 0

    def _falsehoods(self, path: Path, now: Moment) -> tuple[tuple[int, int], float]:
        x, y = path.outline.centroid
        cell = int(x * CELLS / now.view.width), int(y * CELLS / now.view.width)
        count, time = self._false.get(cell, (0.0, 0.0))
        return cell, count * math.exp((time - now.time) / FORGIVEN_SECONDS)

    def begin(self, path: Path, now: Moment) -> None:
        """A large part of a real thing is likely real, and what starts where false things have is likely not."""
        parent, proof = path.parent, self.parameters.proof
        if parent is None:
            path.belief.odds = -min(math.log1p(self._falsehoods(path, now)[1]), proof / 2)
        elif not path.outline.detected or parent.detected:
            share = min(1, 2 * path.motion.size / parent.motion.size) ** 2
            path.belief.odds = min(parent.belief.odds, proof * share)

    def blame(self, path: Path, now: Moment) -> None:
        """Count a path that ended without ever being real against its place."""
        cell, count = self._falsehoods(path, now)
        self._false[cell] = count + 1, now.time

    def searched(self, now: Moment) -> None:
        self._interval, self._searched = now.time - self._searched, now.time

    def _box(self, score: float | None) -> float:
        """Detectors scale their scores differently, so a box is weighed against this one's others."""
        if score is None:
            return self.parameters.proof
        score, self._boxes = _clipped(score, 1 - SURE_SCORE, SURE_SCORE), min(self._boxes + 1, USUAL_BOXES)
        odds = math.log(score / (1 - score))
        self._usual_odds += (odds - self._usual_odds) / self._boxes
        return self.parameters.box_worth * _clipped(1 + (odds - self._usual_odds) / 2, 0, 2)

    def _seen(self, path: Path, now: Moment) -> tuple[float, float]:
        """The nats that this frame's pixels add; and how clear they are, from 1 down, with 0 for either way."""
        p, outline, belief = self.parameters, path.outline, path.belief
        belief.travel += outline.shift or 0
        gone, belief.furthest = max(0, abs(belief.travel) - belief.furthest), max(belief.furthest, abs(belief.travel))
        edge = 1 if outline.edge is None else min(outline.edge / p.least_edge - 1, 1)
        support = min(outline.support / p.least_support - 1, 1)
        # A sharp edge makes up for little support, since shadows have one too.
        clear = (support + edge) / 2 if outline.edge is None else min((support + edge) / 2, support + 0.4)
        plain_area, most = p.plain_area * now.view.width * now.view.height, p.proof / FEWEST_FRAMES
        # Evidence counts for a thing only while it changes, or a screen that lights up would be an object.
        seen = max(clear if outline.stirring or not path.first.number else min(edge, 0), -1)
        seen *= (1 - outline.hidden) * (min(1, outline.area / plain_area) if seen > 0 else 1)
        travel = min(p.travel_worth * gone / (path.motion.size + plain_area**0.5), most) * _clipped(clear + 0.5, 0, 1)
        return min(p.evidence_rate * now.step, most) * seen + travel - p.doubt_rate * now.step * (
            not belief.real
        ), clear

    def update(self, path: Path, now: Moment, seconds: float, searched: bool, discover: bool) -> None:
        """`seconds` is the frame's real time."""
        p, outline, belief = self.parameters, path.outline, path.belief
        change, clear = self._seen(path, now)
        shows = True
        if outline.detected:
            change, belief.missed = self._box(outline.detected.score) * (1 - outline.hidden / 2), False
        elif path.detected:
            # A miss says little against a thing that was found before, and that is still plain to see.
            alike = abs(math.log(outline.box.height / path.motion.height)) < p.size_spread
            shows = belief.real and clear > 0 and outline.hidden < 0.5 and alike
            miss = searched * min(p.miss_cost * self._interval, p.proof / 2) * (1 - outline.hidden)
            change = 0 if shows else discover * max(change, 0) - miss
            belief.missed |= searched and not discover
        belief.odds = min(belief.odds + change, 2 * p.proof)
        belief.real |= belief.odds >= p.proof
        if shows:
            belief.sure = now
        if (shows or not belief.missed) and (change >= 0 or belief.odds >= p.proof):
            belief.until = now.number
        # Under a moving camera there is no background to rest in.
        if abs(belief.travel - belief.rests_at) > p.jitter * path.motion.size + now.grain or outline.edge is None:
            belief.rests_at, belief.moved = belief.travel, seconds
        belief.moved = min(belief.moved, seconds)
        belief.asleep = seconds - belief.moved > self.remember and not path.detected

    def is_false(self, path: Path) -> bool:
        return path.belief.odds <= -self.parameters.proof
