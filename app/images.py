"""Segmentation and optic flow on plain arrays."""

from collections.abc import Collection, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics import segmentation
from isoline.numerics.compiled import Bytes, Floats
from isoline.numerics.cues import Space, colour_channels
from isoline.numerics.flow import PRECISE, optical_flow
from isoline.pipeline import InputError
from isoline.pipeline.errors import require
from isoline.stages.sources.stills import as_bgr, spare_bits, to_bytes
from isoline.stages.sources.upright import check_size

LARGEST_FLOW = 4096 * 4096  # pixels, which take about 3.5 GB


def _pictures(*images: Any) -> list[Bytes]:
    arrays = []
    for image in map(np.asarray, images):
        is_picture = image.size > 0 and (image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= 4))
        require(
            is_picture and image.dtype.kind in "buif",
            f"an image is height x width x 1 to 4 numbers, not {image.dtype} {image.shape}",
        )
        check_size("the image", image.shape[1], image.shape[0])
        require(
            image.dtype.kind in "bu" or 0 <= image.min() <= image.max() < 65536,
            "an image's values are from 0 to 1, 255 or 65535",
        )
        arrays.append(image)
    if all(image.dtype.kind in "bf" and image.max() <= 1 for image in arrays):
        arrays = [np.rint(image * np.float32(255)).astype(np.uint8) for image in arrays]
    colours = [
        as_bgr(a if a.dtype in (np.uint8, np.uint16) else np.rint(a).astype(np.uint8 if a.max() <= 255 else np.uint16))
        for a in arrays
    ]
    return [to_bytes(image, spare_bits(colours)) for image in colours]


def segment(
    image: NDArray[Any],
    regions: int = 2,
    *,
    box: Sequence[float] | None = None,
    mask: NDArray[Any] | None = None,
    features: Collection[str] = ("colour", "texture"),
    colour: Space = "lab",
    scales: int | None = None,
) -> Bytes:
    """Split a BGR or grey image into 2 or 4 regions, labelled from 0 (Brox et al.).

    It starts from stripes, or from a `box` (x, y, width, height) or a `mask`, which becomes region 1. With four
    regions a mask may hold all the labels 0 to 3. `scales` is by default as many as the size allows.
    """
    (picture,) = _pictures(image)
    require(box is None or mask is None, "give a box or a mask to start from, not both")
    if box is not None:
        require(
            len(box) == 4 and min(box[2:]) > 0 and bool(np.isfinite(box).all()),
            "a box is x, y, width and height, the last two above 0",
        )
        left, top, right, bottom = (max(0, round(side)) for side in (*box[:2], box[0] + box[2], box[1] + box[3]))
        mask = np.zeros(picture.shape[:2], bool)
        mask[top:bottom, left:right] = True
    if mask is not None and not (regions == 4 and np.max(mask) < 4):
        mask = np.asarray(mask) > np.max(mask) / 2
    try:
        return segmentation.segment(picture, regions, start=mask, features=features, colour=colour, scales=scales)
    except ValueError as error:
        raise InputError(str(error)) from None


def flow(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """Height x width x 2: how far each pixel of `first` has moved in `second`, in x and in y."""
    pair = _pictures(first, second)
    (width, height), other = (picture.shape[1::-1] for picture in pair)
    require((width, height) == other, f"the images differ in size: {width}x{height} and {other[0]}x{other[1]}")
    require(width * height <= LARGEST_FLOW, f"{width}x{height} is past the limit for flow, of 4096x4096 pixels")
    a, b = (colour_channels(picture, "rgb") for picture in pair)
    if len(a) != len(b):
        a, b = (colour_channels(picture, "grey") for picture in pair)
    return np.asarray(cv2.merge(list(optical_flow(a, b, PRECISE))), np.float32)
