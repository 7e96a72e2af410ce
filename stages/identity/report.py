"""From paths to the objects that users see."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import count

from isoline.pipeline import TrackedObject
from isoline.pipeline.objects import State
from isoline.stages.identity.moment import Moment
from isoline.stages.identity.path import Path
from isoline.stages.outlines.records import Outline


def _hundredths(value: float) -> float:
    return round(value * 100) / 100


def _is_whole(path: Path, host: Path | None, at: Moment, live: bool, discover: bool) -> bool:
    """Whether it is an object in this frame, rather than a piece of one or nothing."""
    believed = at.number <= path.belief.until or (live and path.belief.odds > 0)
    is_piece = host and host is not path and host.named and at.number in host.seen and not host.host_at(at.number)
    return path.named and believed and (discover or path.detected is not None) and not is_piece


class Report:
    def __init__(self) -> None:
        self._ids = count(1)

    def objects(
        self, paths: list[Path], at: Moment, live: bool, scale: float, discover: bool
    ) -> Iterator[TrackedObject]:
        """Those of one frame; hidden ones have no contours. `scale` is how many of our seconds make a real one."""
        wholes, strays, pieces = [], [], defaultdict[Path, list[Outline]](list)
        for path in paths:
            if path.first.number <= at.number <= path.last.number:
                outline, host = path.seen.get(at.number), path.host_at(at.number)
                # What has just parted from an object is shown with it until it is named.
                parting = not path.named and path.parent and path.parent.belief.real and path.belief.odds > 0
                if _is_whole(path, host, at, live, discover):
                    wholes.append(path)
                elif outline and (host or parting):
                    strays.append((outline, host))
        visible = [path for path in wholes if at.number in path.seen] if strays else []
        for stray, host in strays if visible else ():
            if host not in visible:
                host = min(visible, key=lambda path: path.seen[at.number].box.gap_to(stray.box))
            pieces[host].append(stray)
        for path in wholes:
            yield self._object(path, pieces[path], at, scale)

    def _object(self, path: Path, pieces: list[Outline], at: Moment, scale: float) -> TrackedObject:
        path.id = path.id or next(self._ids)
        estimate, outline, motion = path.motion.at(at.time), path.seen.get(at.number), path.motion
        extent, velocity = estimate.extent.rounded(), estimate.velocity * scale
        state: State = "resting" if abs(estimate.velocity) < path.parameters.jitter * motion.size else "moving"
        if outline and outline.contours:
            outline = reduce(Outline.joined, pieces, outline)
            box, (x, y), area, contours = outline.box.rounded(), outline.centroid, outline.area, outline.contours
            state = "partly hidden" if outline.hidden else state
        else:
            box, x, y, area, contours, state = extent, estimate.centre.real, estimate.centre.imag, 0.0, (), "hidden"
        centroid, speeds = (_hundredths(x), _hundredths(y)), (_hundredths(velocity.real), _hundredths(velocity.imag))
        found = TrackedObject(path.id, box, centroid, _hundredths(area), speeds, contours, extent, state)
        if detected := (outline and outline.detected) or path.detected:
            label = path.labels.most_common(1)[0][0] if path.labels else None
            return found.replace(label=label, score=detected.score, data=detected.data or {})
        return found
