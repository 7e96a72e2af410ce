"""Ready stages that change pictures or choose frames and objects. Objects stay in source pixels throughout."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from isoline.pipeline import Frame, Frames, Hidden, Picture, TrackedObject, View, per_frame, stage
from isoline.pipeline.errors import require
from isoline.pipeline.picture import shrink, yuv_frame
from isoline.stages.sources.upright import check_size


@per_frame(provides=[])
def resize(frame: Frame, width: int | None = None, height: int | None = None) -> Frame:
    """Scale the picture. Given one side, the other follows."""
    sides = [side for side in (width, height) if side is not None]
    require(bool(sides) and min(sides) >= 1, "resize needs a width or a height of at least 1")
    old_width, old_height = frame.picture.size
    width = width or max(1, round(old_width * sides[0] / old_height))
    height = height or max(1, round(old_height * width / old_width))
    check_size("resize", width, height)
    half = (width + 1) // 2, (height + 1) // 2
    planes = [
        shrink(plane, size) for plane, size in zip(frame.picture.planes, ((width, height), half, half), strict=True)
    ]
    alpha = None if frame.picture.alpha is None else shrink(frame.picture.alpha, (width, height))
    return frame.replace(image=Picture(yuv_frame(planes, frame.picture.colour)).with_alpha(alpha))


@per_frame(provides=[])
def crop(frame: Frame, x: int, y: int, width: int, height: int) -> Frame:
    """Keep a rectangle, given in source pixels."""
    corners = frame.to_picture(np.array([(x, y), (x + width, y + height)]) - 0.5) + 0.5
    (left, top), (right, bottom) = corners.round().clip(0, frame.picture.size).astype(int).tolist()
    require(left < right and top < bottom, f"the crop at ({x}, {y}) holds none of the picture")
    if left % 2 or top % 2:  # chroma comes in pairs of pixels
        picture = Picture(frame.image[top:bottom, left:right], frame.picture.colour)
    else:
        luma, *chroma = frame.picture.planes
        halves = [plane[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2] for plane in chroma]
        picture = Picture(yuv_frame([luma[top:bottom, left:right], *halves], frame.picture.colour))
    if frame.picture.alpha is not None:
        picture.with_alpha(frame.picture.alpha[top:bottom, left:right])
    (across, down), view = frame.pixel_size, frame.view
    kept = View(view.left + left * across, view.top + top * down, (right - left) * across, (bottom - top) * down)
    return frame.replace(image=picture, view=kept)


@stage(provides=[])
def every(frames: Frames, n: int) -> Iterator[Frame]:
    """Keep every n-th frame, from the first."""
    require(n >= 1, f"every needs a whole number of at least 1, not {n}")
    for first in frames:
        yield first
        if not first.stream.sampling:  # samples are sparse already
            for _ in islice(frames, n - 1):
                pass


@per_frame(needs=[TrackedObject], provides=[])
def filter_objects(
    frame: Frame,
    keep: Callable[[TrackedObject], bool] | None = None,
    *,
    min_area: float = 0,
    max_area: float = math.inf,
) -> Frame:
    """Keep the objects within these areas for which `keep` is true."""
    sized = (found for found in frame.objects if min_area <= found.area <= max_area)
    result = frame.replace(objects=filter(keep, sized))
    if (hidden := frame.get(Hidden)) and hidden.objects:
        # An ellipse in its extent stands for the area of one that is hidden.
        areas = ((found, math.pi / 4 * found.extent[2] * found.extent[3]) for found in hidden.objects)
        return result.add(Hidden(tuple(filter(keep, (found for found, area in areas if min_area <= area <= max_area)))))
    return result
