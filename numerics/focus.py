"""How much sharper or softer a picture is than its reference."""

import cv2
import numpy as np

from isoline.numerics.compiled import Bytes, Floats, f32, kernel

SIGMAS = 0.0, 0.6, 0.85, 1.2, 1.6, 2.1, 2.8, 3.7, 5.0, 6.5  # pixels: the rungs of blur
PARTS, STRIDE = 4, 5  # along each side; and pixels between the samples of each
LEAVE = 0.2  # the log ratio of sharpness from which the focus has changed
GRAIN = 8.0  # grey levels
FAINT = 500.0  # grey levels squared: a part with less detail than this says little


@kernel
def _sharpness(picture: Floats, reference: Floats, span: int, grain: float) -> float:
    """The log ratio of the picture's detail `span` pixels wide to the reference's, beside that of coarser detail.

    Both are regressions on the reference, so noise and lighting leave it at 0. Two thirds of the parts must agree.
    A reference whose detail is under `grain` grey levels may hold only noise, whose absence says nothing.
    """
    height, width = picture.shape
    far, ratios = 3 * span, np.zeros(PARTS * PARTS)
    count = 0
    for part in range(len(ratios)):
        row, column = divmod(part, PARTS)
        sums = np.zeros((2, 2))
        for y in range(max(far, row * height // PARTS), min(height - far, (row + 1) * height // PARTS), STRIDE):
            for x in range(max(far, column * width // PARTS), min(width - far, (column + 1) * width // PARTS), STRIDE):
                for scale, d in enumerate((span, far)):
                    a, b = picture, reference
                    seen = a[y, x - d] + a[y, x + d] + a[y - d, x] + a[y + d, x] - f32(4) * a[y, x]
                    known = b[y, x - d] + b[y, x + d] + b[y - d, x] + b[y + d, x] - f32(4) * b[y, x]
                    sums[scale, 0] += seen * known
                    sums[scale, 1] += known * known
        if sums[0, 1] > FAINT and sums[1, 0] > 0:
            ratio = np.log(max(sums[0, 0] / sums[0, 1] * sums[1, 1] / sums[1, 0], 0.1))
            if ratio < 0 and sums[0, 1] < grain**2 * height * width / (PARTS * STRIDE) ** 2:
                continue
            ratios[count] = ratio
            for i in range(count, 0, -1):  # sorting by insertion compiles far sooner than numpy's does
                ratios[i - 1], ratios[i] = min(ratios[i - 1], ratios[i]), max(ratios[i - 1], ratios[i])
            count += 1
    return float(max(ratios[count // 3], 0) + min(ratios[count - 1 - count // 3], 0)) if count > PARTS else 0.0


def _blurred(plane: np.ndarray, rung: int) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), SIGMAS[rung]) if rung > 0 else plane


class Focus:
    """Follows a hunting autofocus. Above rung 0 the reference is blurred, and below it the picture."""

    def __init__(self) -> None:
        self.rung = 0

    def match(self, planes: Bytes, model: Floats) -> tuple[Bytes, Floats]:
        """The picture and the model, with the sharper blurred to be like the other."""
        luma, way, least = planes[0].astype(f32), 0, np.inf
        if abs(_sharpness(luma, model[0], 1, GRAIN)) < LEAVE:
            self.rung = 0
            return planes, model
        while True:
            span = 1 + int(SIGMAS[abs(self.rung)] / 2)
            ratio = _sharpness(_blurred(luma, -self.rung), _blurred(model[0], self.rung), span, 0.0)
            step = 1 if ratio < 0 else -1
            if step == -way and abs(ratio) > least:
                self.rung -= way
            if not ratio or step == -way or abs(self.rung + step) == len(SIGMAS):
                break
            self.rung, way, least = self.rung + step, step, abs(ratio)
        if self.rung < 0:
            return np.array([_blurred(plane, -self.rung) for plane in planes]), model
        return planes, np.array([*(_blurred(p, self.rung) for p in model[:3]), *model[3:]]) if self.rung else model
