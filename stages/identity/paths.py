"""All the paths of a run, a frame at a time."""

from functools import reduce

from isoline.pipeline.boxes import BoxXYWH
from isoline.stages.identity.existence import Existence
from isoline.stages.identity.grouping import Grouping
from isoline.stages.identity.linking import link
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.parameters import Parameters
from isoline.stages.identity.path import Looks, Path
from isoline.stages.outlines.records import Outlines, Verdicts

MOST_ASLEEP = 200  # objects that have become background, and are known again when they leave


class Paths:
    def __init__(self, parameters: Parameters, remember: float) -> None:
        self.parameters = parameters
        self.existence, self.grouping = Existence(parameters, remember), Grouping(parameters)
        self.open: list[Path] = []  # those that have frames yet to be handed on, oldest first
        self._lost: list[Path] = []  # those that have none, and may come back
        self._by_key: dict[int, Path] = {}
        self._present: list[Path] = []
        self._since = 0  # the frame of the last cut

    def update(self, outlines: Outlines, now: Moment, seconds: float) -> None:
        """Take in a frame, whose real time is `seconds`, and give the verdicts on its outlines."""
        if outlines.cut:
            self._since = now.number
        self.existence.clutter.pass_time(now)
        self.existence.smeared = outlines.smeared
        for known in (*self._lost, *self.open) if outlines.relit else ():
            known.looks = Looks()
        if outlines.searched:
            self.existence.searched(now)
        verdicts, before, self._present = outlines.verdicts or Verdicts(), self._present, []
        verdicts.real, verdicts.scenery, verdicts.unfound = set(), set(), set()
        for outline in outlines.found:
            if (path := self._by_key.get(outline.key)) is None:
                path = self._by_key[outline.key] = Path(outline, now, self.parameters, self._by_key.get(outline.parent))
                self.existence.begin(path, now)
                self.open.append(path)
            elif path.last.number < now.number - 1:
                self._reopen(path)
            path.observe(outline, now)
            self.existence.update(path, now, seconds, outlines.searched, outlines.discover)
            self._present.append(path)
            if path.detected and self.existence.is_false(path):
                verdicts.unfound.add(outline.key)
                del self._by_key[outline.key]  # whatever its level set goes on to follow is something else
            elif path.belief.asleep or self.existence.is_false(path):
                verdicts.scenery.add(outline.key)
            elif path.belief.real:
                verdicts.real.add(outline.key)
        for path in before:
            if path.last is not now:
                self._vanished(path, now)
        self._group(now, verdicts)

    def _reopen(self, path: Path) -> None:
        if path in self._lost:
            self._lost.remove(path)
            self.open.append(path)

    def _vanished(self, path: Path, now: Moment) -> None:
        if path.ties.host:
            self.existence.clutter.acquit(path, now)
        gap_to = path.outline.box.gap_to
        covers = [other for other in self._present if other.belief.real and gap_to(other.outline.box) < 0]
        path.cover = path.ties.host or min(covers, key=lambda other: gap_to(other.outline.box), default=None)

    def _group(self, now: Moment, verdicts: Verdicts) -> None:
        visible = [path for path in self._present if path.outline.contours]
        for piece, old in self.grouping.update(visible, now):
            for host in filter(None, (old, piece.ties.host)):
                self._widen(host, list(piece.seen))
        hosted = [(path, path.ties.host) for path in visible if path.ties.host]
        for host in dict.fromkeys(host for _, host in hosted):
            self._widen(host, [now.number])
        verdicts.hosts = {p.outline.key: host.outline.key for p, host in hosted if self.grouping.is_sure(p, host)}
        verdicts.real |= {path.outline.key for path, host in hosted if host.belief.real}

    def _widen(self, host: Path, numbers: list[int]) -> None:
        """Let a host's extent in these frames take in its pieces, but for crumbs."""
        pieces = [path for path in self._present if path.ties.host is host]
        for number in numbers if not host.detected else ():
            if whole := host.seen.get(number):
                parts = filter(None, (piece.seen.get(number) for piece in pieces))
                boxes = (part.box for part in parts if part.area > whole.area / 8 and whole.is_near(part))
                host.motion.widen(number, reduce(BoxXYWH.union, boxes, whole.extent))

    def name(self, now: Moment, due: int) -> None:
        """Settle who each new path is, once it has shown enough of itself or its frame `due` cannot wait."""
        p = self.parameters
        new = [
            path
            for path in self.open
            if not path.named
            and (path.belief.real or (path.parent and path.parent.belief.real))
            and not path.host_at(max(due, path.first.number))
        ]
        ripe = [path for path in new if path.first.number <= due or self._has_shown_itself(path, now)]
        if not ripe:
            return
        lost = [
            path
            for path in (*self._lost, *self.open)
            if (path.last is not now or path.belief.missed)
            and (path.named or path in new)
            and self._may_return(path, now)
        ]
        links, near = link(lost, new, p)
        for path in sorted(ripe, key=lambda path: path.first.number):
            if old := links.get(path):
                self._join(old, path)
                links = {one: old if other is path else other for one, other in links.items()}
            elif due == now.number and self._is_sliver(path, path in near, now):
                continue  # live, a wrong id could not be taken back
            elif path.belief.real and self.existence.stands(path, now, due == now.number):
                path.named = True
            else:
                path.parent = None

    def _has_shown_itself(self, path: Path, now: Moment) -> bool:
        """What may only be swaying is watched for as long as its frames can wait."""
        may_sway = path.last is now and not (path.parent and path.parent.named) and self.existence.is_local(path, now)
        return now.time - path.first.time >= self.parameters.maturity and not may_sway

    def _is_sliver(self, path: Path, like_a_lost_one: bool, now: Moment) -> bool:
        """Whether it may yet turn out to be the first sight of a lost object, or of a piece of one in view."""
        beside = (other.named and other.outline.box.gap_to(path.outline.box) < 0 for other in self._present)
        young = not path.parent and now.time - path.first.time < self.parameters.maturity / 3
        return young and (like_a_lost_one or any(beside))

    def _may_return(self, path: Path, now: Moment) -> bool:
        recent = now.time - path.last.time < self.parameters.memory
        return path.first.number >= self._since and (recent or path.belief.asleep)

    def _join(self, old: Path, new: Path) -> None:
        self._by_key.pop(old.outline.key, None)  # if its level set goes on, that follows something else
        self._by_key[new.outline.key] = old
        self._present = [old if path is new else path for path in self._present if path is not old]
        self._reopen(old)
        self.open.remove(new)
        old.go_on_as(new)
        for path in (*self._lost, *self.open):
            path.rename(new, old)

    def forget(self, number: int, now: Moment) -> None:
        """Let go of a frame that has been handed on, and of the paths that are then of no more use."""
        for path in self.open:
            path.forget(number)
        closed = [path for path in self.open if path.last.number <= number and path.last is not now]
        if not closed:
            return
        self.open = [path for path in self.open if path not in closed]
        every = self._lost + closed
        overdue = [path for path in every if path.belief.asleep][:-MOST_ASLEEP]
        self._lost = [
            path for path in every if path.belief.real and self._may_return(path, now) and path not in overdue
        ]
        for path in closed:
            path.parent, path.ties.host, path.ties.hosts, path.ties.numbers = None, None, [], []
        for path in set(every).difference(self._lost):
            path.cover = None  # or a long run would keep every ancestor
            if self._by_key.get(path.outline.key) is path:
                del self._by_key[path.outline.key]
