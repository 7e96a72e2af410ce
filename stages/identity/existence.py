"""Real? One running score for each path, in nats."""

import math

from isoline.stages.identity.clutter import Clutter
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path

SWAYS = 3  # times its furthest that a thing has gone, once it has been there, back and there again
FEWEST_FRAMES = 3  # that can prove a thing, however far apart they are
SURE_SCORE, USUAL_BOXES = 0.98, 500  # a score above this says no more; and how many make a detector's usual one


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Existence:
    def __init__(self, parameters: Parameters, remember: float) -> None:
        self.parameters, self.remember = parameters, remember
        self.smeared = False  # see `Outlines`
        self.clutter = Clutter(parameters)
        self._searched = self._interval = 0.0  # when a detector last looked, and how long after the time before
        self._usual_odds, self._boxes = 0.0, 0

    def begin(self, path: Path, now: Moment) -> None:
        """A large part of a real thing is likely real."""
        parent, proof = path.parent, self.parameters.proof
        if parent is None:
            self.clutter.begin(path, now)
        elif (not path.outline.detected or parent.detected) and not self.smeared:
            share = min(1, 2 * path.motion.size / parent.motion.size) ** 2
            path.belief.odds = min(parent.belief.odds, proof * share)

    def searched(self, now: Moment) -> None:
        self._interval, self._searched = now.time - self._searched, now.time

    def _box(self, score: float | None) -> float:
        """Detectors scale their scores differently, so a box is weighed against this one's others."""
        if score is None:
            return self.parameters.proof
        score, self._boxes = _clipped(score, 1 - SURE_SCORE, SURE_SCORE), min(self._boxes + 1, USUAL_BOXES)
        odds = math.log(score / (1 - score))
        self._usual_odds += (odds - self._usual_odds) / self._boxes
        return self.parameters.proof / 2 * _clipped(1 + (odds - self._usual_odds) / 2, 0, 2)  # one box is not enough

    def _clear(self, path: Path, now: Moment) -> tuple[float, float]:
        """How plainly its pixels, and its edge alone, show a thing: from 1 down, with 0 for either way."""
        p, outline = self.parameters, path.outline
        edge = 1 if outline.edge is None else min(outline.edge / p.least_edge - 1, 1)
        support = min(outline.support / p.least_support - 1, 1)
        # A sharp edge makes up for little support, unless something is near that could cast it as a shadow.
        crumb = path.motion.size * outline.zoom < now.plain(p.plain_area) / 3
        if outline.edge is not None and (crumb or path.at_border or path.ties.beside or path.detected):
            return (support + min(edge, support + 1)) / 2, edge
        return (support + edge) / 2, edge

    def _seen(self, path: Path, now: Moment, gone: float, clear: float, edge: float) -> float:
        """The nats that this frame adds, in which it has `gone` so much further than ever."""
        p, outline, belief, size = self.parameters, path.outline, path.belief, path.motion.size
        plain, most = now.plain(p.plain_area), p.proof / FEWEST_FRAMES
        # Evidence counts for a thing only while it changes, or a screen that lights up would be an object.
        seen = max(clear if outline.stirring or not path.first.number else min(edge, 0), -1) * (1 - outline.hidden)
        travel = min(p.travel_worth * gone / (size + plain / outline.zoom), most) * _clipped(clear + 0.5, 0, 1)
        trust = min(1, outline.area * (outline.zoom / plain) ** 2)
        if not belief.real:
            if self.clutter.is_weather(path, now, plain):
                return 0
            # Where leaves, waves or damage keep raising things, it takes a steady way, and a longer one than they sway.
            clutter = self.clutter.around(path, now)
            usual = 1 - (not (self.smeared or self._sways(path, now, clutter))) / (1 + (clutter / p.clutter) ** 2)
            trust *= 1 - usual
            travel *= 1 - usual * (belief.furthest < size + plain / outline.zoom)
            # A small thing that jumps about may be another each time.
            if outline.shift and belief.shift and size < plain:
                swerve = min(1, 2 * abs(outline.shift - belief.shift) / (abs(belief.shift) + size))
                travel -= 2 * swerve**2 * min(1, abs(outline.shift) / size) ** 2 * most
        return min(p.evidence_rate * now.step, most) * seen * (trust if seen > 0 else 1) + travel

    def update(self, path: Path, now: Moment, seconds: float, searched: bool, discover: bool) -> None:
        """`seconds` is the frame's real time."""
        p, outline, belief = self.parameters, path.outline, path.belief
        belief.travel += outline.shift or 0
        gone, belief.furthest = max(0, abs(belief.travel) - belief.furthest), max(belief.furthest, abs(belief.travel))
        clear, edge = self._clear(path, now)
        change = 0 if outline.detected else self._seen(path, now, gone, clear, edge)
        change -= p.doubt_rate * now.step * (not belief.real)
        belief.shift = outline.shift or 0
        belief.wandered += abs(belief.shift)
        shows = True
        if outline.detected:
            change, belief.missed = self._box(outline.detected.score) * (1 - outline.hidden / 2), False
        elif path.detected:
            # A miss says little against a thing that was found before, and that is still plain to see.
            alike = abs(math.log(outline.box.height / path.motion.height)) < p.size_spread
            shows = belief.real and clear > 0 and outline.hidden < 0.5 and alike
            miss = searched * min(p.evidence_rate * self._interval, p.proof / 2) * (1 - outline.hidden)
            change = 0 if shows else discover * max(change, 0) - miss
            belief.missed |= searched and not discover
        belief.odds = min(belief.odds + change, 2 * p.proof)
        belief.real |= belief.odds >= p.proof
        if belief.real:
            self.clutter.acquit(path, now)
        if shows:
            belief.sure = now
        if (shows or not belief.missed) and (change >= 0 or belief.odds >= p.proof):
            belief.until = now.number
        # Under a moving camera there is no background to rest in.
        if (
            abs(belief.travel - belief.rests_at) > p.jitter * path.motion.size + now.grain / outline.zoom
            or outline.edge is None
        ):
            belief.rests_at, belief.moved = belief.travel, seconds
        belief.moved = min(belief.moved, seconds)
        belief.asleep = seconds - belief.moved > self.remember and not path.detected

    def is_local(self, path: Path, now: Moment) -> bool:
        """Whether it is as small as leaves are, and has gone no further than they sway, under a still camera."""
        plain, size = now.plain(self.parameters.plain_area), path.motion.size
        near = path.belief.furthest < 2 * (size + plain / path.outline.zoom)
        return near and size < plain and path.outline.edge is not None and not path.detected

    def _sways(self, path: Path, now: Moment, clutter: float) -> bool:
        """An animal that shuffles on the spot goes to and fro too, but by less than its size, and alone."""
        least = path.motion.size / (1 + clutter / self.parameters.clutter * 2)
        return path.belief.wandered > SWAYS * path.belief.furthest > SWAYS * least and self.is_local(path, now)

    def stands(self, path: Path, now: Moment, live: bool) -> bool:
        """Judge a proved path again, knowing its whole start. Scenery sways, or is one of many brief things."""
        p, clutter = self.parameters, self.clutter.around(path, now)
        brief = path.last.time - path.first.time < p.maturity and not (path.detected or live)
        scrap = path.last is not now and path.motion.size < now.plain(p.plain_area)
        futile = clutter > p.clutter / 4 if self.is_local(path, now) else scrap and clutter > p.clutter
        if self._sways(path, now, clutter) or (brief and futile):
            path.belief.real, path.belief.odds = False, 0.0
        return path.belief.real

    def is_false(self, path: Path) -> bool:
        return path.belief.odds <= -self.parameters.proof
