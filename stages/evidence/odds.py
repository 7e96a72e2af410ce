"""Evidence, and where it is wanted."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple

import cv2
import numpy as np

from isoline.numerics.alignment import inverse, mapped
from isoline.numerics.compiled import Bytes, Floats, f32
from isoline.pipeline import Frame, Frames, InputError, View, stage
from isoline.pipeline.objects import Points, fill
from isoline.pipeline.shapes import check_in_view, is_polygon, parse_points, polygon
from isoline.stages.evidence.checks import array_fault, steady
from isoline.stages.evidence.grid import Grid, grid_shape
from isoline.stages.sources import read_images

RULED_OUT = f32(-10)  # nats: more than colour and shape together can make up
WATCHED, IGNORED = "a region to watch", "a region to ignore"

Region = str | PathLike[str] | Sequence[Sequence[float]] | np.ndarray


class Evidence(NamedTuple):
    """On the grid: the log-odds that each pixel shows an object."""

    log_odds: Floats

    def fault(self, frame: Frame, before: Frame | None) -> str | None:
        return array_fault(self.log_odds, "Evidence.log_odds", f32, grid_shape(frame))

    @property
    def view_name(self) -> str:
        return "evidence"

    def view(self) -> Bytes:
        return np.asarray(
            cv2.applyColorMap((self.log_odds * 25 + 110).clip(0, 255).astype(np.uint8), cv2.COLORMAP_INFERNO), np.uint8
        )


def _load(region: Region, name: str) -> Points | Bytes:
    """A polygon as floats, or a mask as 0 and 255."""
    if isinstance(region, np.ndarray) and region.dtype == bool and region.ndim == 2:
        return region.astype(np.uint8) * np.uint8(255)
    if isinstance(region, str) and is_polygon(region):
        return polygon(parse_points(region, name), name)
    if not isinstance(region, str | PathLike):
        return polygon(region, name)
    grey = read_images(region, backdrop=0)[0].max(2)
    return np.asarray(grey > grey.max() / 2, np.uint8) * np.uint8(255)


def _regions(given: Any, name: str) -> list[Points | Bytes]:
    """From a list of regions, or from one."""
    is_one = isinstance(given, str | PathLike) or (len(given) and np.ndim(given[0]) == 1)
    return [_load(region, name) for region in ([given] if is_one else given)]


def _covered(regions: list[Points | Bytes], grid: Grid, source: tuple[int, int], name: str) -> np.ndarray:
    out = np.zeros(grid.size[::-1], bool)
    for region in regions:
        if region.dtype != np.uint8:
            check_in_view(region.astype(f32), name, source)
            fill(out, [mapped(inverse(grid.to_source), region.astype(f32)).astype(f32)], True)
            continue
        scale = np.divide(region.shape[::-1], source)
        if abs(scale[0] / scale[1] - 1) > 0.02:
            shapes = "x".join(map(str, region.shape[::-1])), "x".join(map(str, source))
            raise InputError("a mask of {} does not have the shape of the {} video".format(*shapes))
        out |= grid.sample(np.asarray(region, np.uint8), View(0, 0, *source)) > 0
    return out


@stage(needs=[Grid, Evidence], provides=[Evidence], check=steady)
def limit_to(frames: Frames, *, watch: Sequence[Region] = (), ignore: Sequence[Region] = ()) -> Iterator[Frame]:
    """Rule out objects outside the regions to watch, and inside those to ignore.

    A region is a polygon in source pixels, a boolean mask, or an image file that is bright where it is meant.
    """
    watched, ignored = _regions(watch, WATCHED), _regions(ignore, IGNORED)
    key, barred = b"", np.zeros(0, bool)
    for frame in frames:
        grid = frame[Grid]
        if key != grid.to_source.tobytes():
            key, barred = grid.to_source.tobytes(), _covered(ignored, grid, frame.stream.size, IGNORED)
            if watched:
                barred |= ~_covered(watched, grid, frame.stream.size, WATCHED)
            if barred.all():
                raise InputError(
                    "the regions to watch and ignore leave none of the {}x{} picture".format(*frame.stream.size)
                )
        yield frame.add(Evidence(np.where(barred, RULED_OUT, frame[Evidence].log_odds)))
