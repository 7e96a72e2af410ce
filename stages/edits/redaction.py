"""Hiding whatever may be an object. In doubt, it covers."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal, get_args

import cv2
import numpy as np

from isoline.pipeline import Frame, Frames, Picture, Stream, TrackedObject, stage
from isoline.pipeline.boxes import BoxXYWH
from isoline.pipeline.errors import require
from isoline.pipeline.links import in_order
from isoline.pipeline.picture import Pixels, planes_of, yuv_frame
from isoline.stages.edits.suspects import Suspects, Watch
from isoline.stages.evidence.checks import is_on_grid

How = Literal["blur", "pixelate", "fill"]

# Of a box's sides, added to its left and top, and to its right and bottom. Outlines most often miss a head.
PAD_FIRST, PAD_LAST = (0.08, 0.2), (0.08, 0.04)
HOLD = 0.1  # seconds before and after a frame for which its boxes stay, at least
MOST_HELD = 30  # frames
CELLS = 6  # the most patches of colour that are left along a covered region's longer side
SMALLEST_CELL = 8  # pixels
BLACK = 16, 128, 128


def _paint(mask: Pixels, frame: Frame, boxes: Iterable[BoxXYWH]) -> None:
    """A mask has a value for each two by two pixels of the picture, since they share their chroma."""
    corner, sides = np.hsplit(np.array(list(boxes), float).reshape(-1, 4), 2)
    padded = corner - sides * PAD_FIRST, corner + sides + sides * PAD_LAST
    first, last = ((frame.to_picture(points) + 0.5) / 2 for points in padded)
    for left, top, right, bottom in np.hstack([np.floor(first), np.ceil(last)]).clip(0, 1 << 20).astype(int).tolist():
        mask[top:bottom, left:right] = 1


def _mask(frame: Frame, own: Suspects, near: Iterable[Suspects]) -> Pixels:
    size = [(side + 1) // 2 for side in frame.picture.size]
    mask = np.zeros(size[::-1], np.uint8)
    if own.unwatched:
        barred, spanned = own.unwatched
        first, last = (frame.to_picture(np.reshape(spanned.xyxy, (2, 2))) + 0.5) / 2
        scale = (last - first) / barred.shape[::-1]
        matrix = np.column_stack([np.diag(scale), first + scale / 2 - 0.5])
        cv2.warpAffine(barred, matrix, size, mask, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    _paint(mask, frame, (box for suspects in near for box in suspects.boxes))
    return mask


def _coarsened(part: Pixels, cell: int, how: How) -> Pixels:
    (height, width), cells = part.shape, [-(-side // cell) for side in part.shape[::-1]]
    # Mirrored to whole cells, so that one at the picture's border is no finer than the rest.
    whole = cv2.copyMakeBorder(part, 0, -height % cell, 0, -width % cell, cv2.BORDER_REFLECT)
    coarse = cv2.resize(whole, cells, interpolation=cv2.INTER_AREA)
    smoothing = cv2.INTER_LINEAR if how == "blur" else cv2.INTER_NEAREST
    return np.asarray(cv2.resize(coarse, whole.shape[::-1], interpolation=smoothing)[:height, :width], np.uint8)


def _covered(picture: Picture, mask: Pixels, how: How) -> Picture:
    result = yuv_frame(picture.planes, picture.colour)
    planes = planes_of(result)
    regions = [cv2.boundingRect(ring) for ring in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]
    for x, y, width, height in sorted(regions, key=lambda region: max(region[2:])):
        # Cells stay in place on the picture as a thing moves through them, so its frames cannot be joined into detail.
        cell = max(SMALLEST_CELL // 2, 2 ** math.ceil(math.log2(max(width, height) / CELLS)))
        left, top, right, bottom = x - x % cell, y - y % cell, x + width, y + height
        inside = np.pad(mask[y:bottom, x:right], ((y - top, -bottom % cell), (x - left, -right % cell)))
        for plane, source, scale, black in zip(planes, picture.planes, (2, 1, 1), BLACK, strict=True):
            window = np.s_[scale * top : scale * (top + len(inside)), scale * left : scale * (left + inside.shape[1])]
            part = plane[window]
            where = cv2.resize(inside, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
            cover = black if how == "fill" else _coarsened(source[window], scale * cell, how)
            np.copyto(part, cover, casting="unsafe", where=where[: part.shape[0], : part.shape[1]] > 0)
    return Picture(result).with_alpha(picture.alpha)


def _is_pictorial(kind: type, value: object) -> bool:
    """The tracker's working pictures, its means of making them again, and whatever else can be shown as a picture."""
    is_inner = type(value).__module__ == Frame.__module__
    return is_on_grid(value) or hasattr(kind, "view_name") or hasattr(value, "view_name") or is_inner


def _bare(frame: Frame) -> Frame:
    data = {kind: value for kind, value in frame.data.items() if not _is_pictorial(kind, value)}
    return Frame(frame.index, frame.time, frame.picture, frame.stream, frame.objects, data, frame.view)


def _mark(stream: Stream) -> None:
    stream.redacted = True


def _redacted(frames: Frames, how: How) -> Iterator[Frame]:
    watch = Watch()
    held: deque[Frame] = deque()
    seen: deque[tuple[float, Suspects]] = deque()  # of those, and of the frames just before

    def oldest() -> Frame:
        frame = held.popleft()
        # Each way it goes on to the first frame that is far enough off, however far apart frames are.
        while len(seen) > len(held) + 2 and seen[1][0] <= frame.time - HOLD + 1e-6:
            seen.popleft()
        mask = _mask(frame, seen[-1 - len(held)][1], (suspects for _, suspects in seen))
        return frame.replace(image=_covered(frame.picture, mask, how)) if mask.any() else frame

    for frame in frames:
        frame.stream.redacted = True
        seen.append((frame.time, watch.at(frame)))
        held.append(_bare(frame))
        while len(held) > MOST_HELD or (len(held) > 1 and frame.time - held[0].time >= HOLD - 1e-6):
            yield oldest()
    while held:
        yield oldest()


@stage(needs=[TrackedObject], provides=[], prepare=_mark, check=in_order)
def redact(frames: Frames, how: How = "blur") -> Iterator[Frame]:
    """Cover whatever may be an object, and all of the picture while the tracker cannot know."""
    require(how in get_args(How), f"redact is blur, pixelate or fill, not {how!r}")
    return _redacted(frames, how)


@stage(needs=[TrackedObject], provides=[], prepare=_mark, check=in_order)
def blur_objects(frames: Frames) -> Iterator[Frame]:
    """The same as `redact("blur")`."""
    return _redacted(frames, "blur")
