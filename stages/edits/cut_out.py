"""Keeping only the objects."""

import cv2
import numpy as np

from isoline.pipeline import Frame, Picture, TrackedObject, per_frame
from isoline.pipeline.objects import fill
from isoline.pipeline.picture import Pixels

DOUBT = 1 / 200  # of the picture's width: how far an outline may be from the true edge. At least 2 pixels
ALIKE = 20.0  # levels between an object and its surroundings, under which their colours say less than the outline
FLOOR = 0.06  # of the opacity: noise stays clear, and at the other end stays solid


def _mean_of(part: np.ndarray, where: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the mean colour of the chosen ones near it; and whether there are any."""
    weight = where.astype(np.float32)
    total, count = (cv2.blur(plane, (2 * reach + 1,) * 2) for plane in (part * weight[..., None], weight))
    return total / np.maximum(count, 1e-6)[..., None], count > 1e-4


def _soften(image: Pixels, mask: Pixels, doubt: int) -> tuple[Pixels, Pixels]:
    """Colours and opacity. Near the outline, a pixel is as opaque as it is like the inside rather than the outside."""
    part, disc = image.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * doubt + 1,) * 2)
    core, reach = cv2.erode(mask, disc) > 0, cv2.dilate(mask, disc) > 0
    (inside, has_inside), (outside, has_outside) = (_mean_of(part, where, 2 * doubt + 1) for where in (core, ~reach))
    apart = (inside - outside) * (has_inside & has_outside)[..., None]
    feathered = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), doubt / 3)
    alpha = (((part - outside) * apart).sum(2) + ALIKE**2 * feathered) / ((apart**2).sum(2) + ALIKE**2)
    alpha = np.where(core, 1, reach * ((alpha - FLOOR) / (1 - 2 * FLOOR)).clip(0, 1))
    # What shone through is taken out, or the old backdrop would leave a fringe on the new one.
    colours = (part + (1 - alpha)[..., None] * apart) * (alpha > 0)[..., None]
    return (colours.clip(0, 255) + 0.5).astype(np.uint8), (255 * alpha + 0.5).astype(np.uint8)


def _transparent(frame: Frame, mask: Pixels) -> Picture:
    image, alpha = np.zeros_like(frame.image), np.zeros_like(mask)
    doubt = max(2, round(DOUBT * mask.shape[1]))
    near = cv2.dilate(mask, np.ones((6 * doubt + 3,) * 2, np.uint8))
    for ring in cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(ring)
        window = np.s_[y : y + height, x : x + width]
        own = cv2.fillPoly(np.zeros((height, width), np.uint8), [ring], 1, offset=(-x, -y)) > 0
        colours, opacity = _soften(frame.image[window], mask[window], doubt)
        image[window][own], alpha[window][own] = colours[own], opacity[own]
    return Picture(image, frame.picture.colour).with_alpha(alpha)


@per_frame(needs=[TrackedObject], provides=[])
def cut_out_objects(frame: Frame, *, backdrop: tuple[int, int, int] | None = (0, 0, 0)) -> Frame:
    """Keep only the objects, on a plain BGR colour. With None the rest is transparent, and their edges are soft."""
    mask = np.zeros(frame.image.shape[:2], np.uint8)
    for found in frame.objects:
        fill(mask, map(frame.to_picture, found.rings), 1)
    if backdrop is None:
        return frame.replace(image=_transparent(frame, mask))
    image = np.empty_like(frame.image)
    image[:] = np.tile(np.array(backdrop, np.uint8), (image.shape[1], 1))
    cv2.copyTo(frame.image, mask, image)
    return frame.replace(image=image)
