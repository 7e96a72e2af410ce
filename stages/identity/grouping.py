"""One or several? One running score, in nats, for each pair of outlines that are near each other."""

import math

import numpy as np

from isoline.numerics.contours import least_distance
from isoline.pipeline.boxes import BoxXYWH, gaps
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Path
from isoline.stages.identity.sizes import UsualSizes

RARELY = 4  # frames


def _rank(path: Path) -> tuple[bool, bool, float, int]:
    """Which of two pieces is the host."""
    return path.is_found, path.belief.real, path.motion.size, -path.outline.key


def _key(a: Path, b: Path) -> tuple[int, int]:
    first, second = a.outline.key, b.outline.key
    return (first, second) if first < second else (second, first)


class Grouping:
    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self.sizes = parameters, UsualSizes()
        self._scores: dict[tuple[int, int], float] = {}

    def _evidence(self, host: Path, piece: Path, now: Moment) -> float:
        """From 1, for two that are plainly one, down to -1."""
        p, ours, theirs, trust = self.parameters, host.outline, piece.outline, self.sizes.trust
        is_ghost = theirs.edge is not None and theirs.edge < -p.least_edge
        outside = ours.extent.gap_to(BoxXYWH(*theirs.centroid, 0, 0)) > p.piece_gap * host.motion.size
        if is_ghost or (host.is_found and outside):
            return -1
        joint, size = ours.box.union(theirs.box), host.motion.size
        usual_width, usual_height, usual = self.sizes.at(joint, now)
        if host.detected and host.is_found:  # the detector knows its size
            (_, _, usual_width, usual_height), usual, trust = host.detected.box, size, 1.0
        wider = math.log(joint.width / max(ours.box.width, theirs.box.width, trust * usual_width))
        taller = math.log(joint.height / max(ours.box.height, theirs.box.height, trust * usual_height))
        excess = math.hypot(max(0, wider), max(0, taller) / p.upright) / p.piece_excess
        # How nearly it is a whole object itself. A lesser piece has a motion of its own, and may lie apart.
        whole = min(1, theirs.area**0.5 / (trust * min(usual, 2 * size) + (1 - trust) * size))
        slip = abs(host.motion.velocity - piece.motion.velocity) / (p.piece_slip * size + abs(host.motion.velocity) / 3)
        if (evidence := 1 - excess**2 - (whole * slip) ** 2) <= -1:
            return -1
        rings = [ring for one in ours.contours for ring in (one.outer, *one.holes)]  # it may lie in a hole
        apart = min(least_distance(other.outer, ring) for ring in rings for other in theirs.contours)
        room = max(math.sqrt(piece.motion.size * size), trust * usual * (1 - whole)) * (1 - whole**2)
        return max(evidence - (apart / (p.piece_gap * room + now.grain / ours.zoom)) ** 2, -1)

    def _prior(self, host: Path, piece: Path) -> float:
        """Two that have each been seen on their own are two, unless one is a mere scrap, or a detector sees one."""
        if piece.ties.kin == host.ties.kin or (host.is_found and not piece.detected):
            return 0
        share = min(1, 3 * piece.motion.size / host.motion.size) ** 2
        return -self.parameters.group_rate * min(piece.ties.alone, self.parameters.maturity) * share

    def update(self, paths: list[Path], now: Moment) -> list[tuple[Path, Path | None]]:
        """Judge the paths that are in this frame. Returns each whose host has changed, with the one that it had."""
        p, scores, best, touching = self.parameters, {}, dict[Path, tuple[float, Path]](), set[Path]()
        beside = [False] * len(paths)
        if len(paths) > 1:
            sizes, boxes = np.array([path.motion.size for path in paths]), [path.outline.box for path in paths]
            between, ranks = gaps(boxes, boxes).max(0), [_rank(path) for path in paths]
            beside = ((between < sizes) & (sizes > sizes[:, None])).any(1).tolist()
            rows, columns = np.nonzero(between < 2 * p.piece_gap * np.maximum(sizes, sizes[:, None]))
            for i, j, gap in zip(rows.tolist(), columns.tolist(), between[rows, columns].tolist(), strict=True):
                if i >= j:
                    continue
                piece, host = (paths[i], paths[j]) if ranks[i] < ranks[j] else (paths[j], paths[i])
                if gap < p.piece_gap * piece.motion.size / 2:
                    touching |= {piece, host}
                if not (piece.is_found or (piece.detected and piece.belief.real and host.detected)):
                    score = self._scores.get(key := _key(piece, host))
                    score = self._prior(host, piece) if score is None else score
                    # A pair that is far from being one is looked at only now and then.
                    frames = 1 if score > -p.proof else RARELY * (now.number % RARELY == 0)
                    if frames:
                        score += frames * min(p.group_rate * now.step, p.proof / 2) * self._evidence(host, piece, now)
                    scores[key] = score = min(max(score, -p.group_rate * p.maturity), p.proof)
                    if score > best.get(piece, (0,))[0]:
                        best[piece] = score, host
        self._scores, changed = scores, []
        for path, near in zip(paths, beside, strict=True):
            path.ties.beside = near
            ties, now_in = path.ties, best[path][1] if path in best else None
            if now_in:
                ties.numbers.append(now.number)
                ties.hosts.append(now_in)
            elif path not in touching and not path.at_border:
                ties.alone += now.step
            if now_in is not ties.host:
                changed.append((path, ties.host))
                ties.host = now_in
        self.sizes.learn(paths, touching, now, p)
        return changed

    def is_sure(self, piece: Path, host: Path) -> bool:
        return self._scores.get(_key(piece, host), 0) >= self.parameters.proof
