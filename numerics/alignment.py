"""How a picture has moved since a key picture."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isoline.numerics.compiled import ZERO, Bytes, Floats, f32, kernel

Affine = NDArray[np.float64]  # 2 x 3
IDENTITY: Affine = np.eye(2, 3)

CELLS = 10  # along each side; one landmark a cell keeps a large object from outvoting the scene
RADIUS = 3  # of a landmark's patch
WEAKEST = 2.0  # mean squared slope of a patch in its weaker direction
FEWEST = 8
# A cell votes for whichever of two alignments leaves this share of the other's difference, beyond faint levels.
CLEARLY, FAINT, MAJORITY, QUORUM = 0.8, 0.2, 2, 20
FLAT = 1.0  # variance of a cell with nothing to tell
LIGHTING = 15  # pixels at half size: anything smoother is lighting
WINDOW = 8  # side of the patch that is followed, at half size
STILL_PIXELS, STILL_SHARE = 0.3, 0.15  # the camera is still if this share of landmarks moved less than this
ALIKE = 0.85  # correlation at which a patch is still the same patch
INLIER_PIXELS, INLIER_SHARE, SURE_SHARE = 1.5, 0.2, 0.5


def compose(outer: Affine, inner: Affine) -> Affine:
    """The map that applies `inner`, then `outer`."""
    result = outer[:, :2] @ inner
    result[:, 2] += outer[:, 2]
    return result


def inverse(affine: Affine) -> Affine:
    return np.asarray(cv2.invertAffineTransform(affine), np.float64)


def mapped(affine: Affine, points: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(points @ affine[:, :2].T + affine[:, 2], np.float64)


def displacement(affine: Affine, shape: tuple[int, ...]) -> float:
    """How far, on average, the map moves four points spread over a picture."""
    if affine is IDENTITY:
        return 0.0
    points = np.array([(0.2, 0.2), (0.8, 0.2), (0.2, 0.8), (0.8, 0.8)]) * shape[::-1]
    return float(np.hypot(*(mapped(affine, points) - points).T).mean())


def likeness(luma: Bytes, other: Bytes) -> float:
    """The correlation of two pictures' coarse layouts."""
    a, b = (
        cv2.resize(picture, (16, 12), interpolation=cv2.INTER_AREA).ravel().astype(f32) for picture in (luma, other)
    )
    a, b = a - a.mean(), b - b.mean()
    return float((a @ b + a.size) / np.sqrt((a @ a + a.size) * (b @ b + b.size)))


def search_view(luma: Bytes) -> Bytes:
    """The picture at half size and without its lighting, which Lucas and Kanade's method would take for motion."""
    half = cv2.resize(luma, None, fx=0.5, fy=0.5)
    return np.asarray(cv2.addWeighted(half, 1, cv2.blur(half, (LIGHTING, LIGHTING)), -1, 128), np.uint8)


def _cells(image: Floats) -> Floats:
    """The mean of each cell."""
    height, width = (max(1, side // CELLS) * CELLS for side in image.shape)
    return np.asarray(cv2.resize(image[:height, :width], (CELLS, CELLS), interpolation=cv2.INTER_AREA), f32)


def unrest(view: Bytes, other: Bytes, percent: float = 25) -> float:
    """How much the calmest `percent` of two search views differs, against its own texture.

    Near 0 if the camera stayed put, however much moves before it; about 1 for unrelated pictures.
    """
    a, b = (picture.astype(f32) - 128 for picture in (view, other))
    aa, bb, ab = map(_cells, (a * a, b * b, a * b))
    textured = np.minimum(aa, bb) > FLAT
    if textured.sum() < FEWEST:
        return 0.0
    return 1 - float(np.percentile((ab / np.sqrt(aa * bb + 1e-6))[textured], 100 - percent))


@kernel
def _is_still(luma: Bytes, pixels: NDArray[np.int64], readers: Floats) -> bool:
    """Whether enough landmarks are just where they were, whatever the lighting.

    `pixels` is landmarks x patch. `readers` (landmarks x 4 x patch) give a patch's shift, gain and match.
    """
    flat, patch, still = luma.reshape(-1), np.empty(pixels.shape[1], np.float32), 0
    for mark in range(len(pixels)):
        mean = dx = dy = gain = match = energy = ZERO
        for i in range(len(patch)):
            patch[i] = flat[pixels[mark, i]]
            mean += patch[i] / f32(len(patch))
        for i in range(len(patch)):
            level = patch[i] - mean
            dx, dy = dx + readers[mark, 0, i] * level, dy + readers[mark, 1, i] * level
            gain, match = gain + readers[mark, 2, i] * level, match + readers[mark, 3, i] * level
            energy += level * level
        still += match > ALIKE * np.sqrt(energy) and np.hypot(dx, dy) < STILL_PIXELS * gain
        if still >= STILL_SHARE * len(pixels):
            return True
    return False


class Fit(NamedTuple):
    affine: Affine
    share: float  # of the landmarks that obey it


class Landmarks:
    """Corners of a key picture, spread over all of it."""

    def __init__(self, luma: Bytes) -> None:
        self.view = search_view(luma)
        smooth = cv2.GaussianBlur(luma.astype(f32), (3, 3), 0)
        strength = cv2.cornerMinEigenVal(smooth, 2 * RADIUS + 1) / 4  # OpenCV's slopes are doubled
        rim = 2 * RADIUS
        cell_height, cell_width = (max(0, side - 2 * rim) // CELLS for side in luma.shape)
        x = y = np.zeros(0, int)
        if cell_height and cell_width:
            cells = strength[rim : rim + CELLS * cell_height, rim : rim + CELLS * cell_width]
            cells = cells.reshape(CELLS, cell_height, CELLS, cell_width).swapaxes(1, 2).reshape(CELLS, CELLS, -1)
            row, column = np.nonzero(cells.max(2) > WEAKEST)
            y, x = np.divmod(cells.argmax(2)[row, column], cell_width)
            x, y = x + rim + column * cell_width, y + rim + row * cell_height
        self.points = np.column_stack([x, y]).astype(f32)
        width, offsets = luma.shape[1], np.arange(-RADIUS, RADIUS + 1)
        self._pixels = (y * width + x)[:, None] + (offsets[:, None] * width + offsets).ravel()
        flat = luma.ravel().astype(f32)
        patches = flat[self._pixels] - flat[self._pixels].mean(1, keepdims=True) if len(x) else flat[self._pixels]
        slopes = [(flat[self._pixels + step] - flat[self._pixels - step]) / 2 for step in (1, width)]
        # Least squares for shift, gain and offset is one fixed matrix for each patch.
        solver = np.linalg.pinv(np.stack([*slopes, patches, np.ones_like(patches)], 2))
        unit = patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)
        self._readers = np.ascontiguousarray(np.concatenate([solver[:, :3], unit[:, None]], 1), f32)

    @property
    def enough(self) -> bool:
        return len(self.points) >= FEWEST

    def locate(self, luma: Bytes, guess: Affine) -> Affine | None:
        """The map from the key picture to `luma`: IDENTITY itself if the camera is still, None if none fits."""
        if not self.enough or _is_still(luma, self._pixels, self._readers):
            return IDENTITY
        view = search_view(luma)
        if (fit := self._find(view, guess)) is None:
            return None
        distance = displacement(fit.affine, luma.shape)
        if distance > STILL_PIXELS and self._explains(view, fit.affine):
            return fit.affine
        return IDENTITY if distance < 2 * INLIER_PIXELS else None

    def _explains(self, view: Bytes, affine: Affine) -> bool:
        """Traffic or waves can agree on a motion too. The camera's must suit most cells, even flat ones."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        back = cv2.warpAffine(view, affine * [1, 1, 0.5], view.shape[::-1], None, flags, cv2.BORDER_REPLICATE)
        # Blurred, or the smoothing that warping does to noise would pass for a better fit.
        moved, unmoved = (_cells(np.abs(cv2.blur(p.astype(f32) - self.view, (3, 3)))) + FAINT for p in (back, view))
        better, worse = np.count_nonzero(moved < CLEARLY * unmoved), np.count_nonzero(unmoved < CLEARLY * moved)
        return bool(better > MAJORITY * worse + QUORUM)

    def _find(self, view: Bytes, guess: Affine) -> Fit | None:
        fit = self._follow(view, guess)
        if fit is None or fit.share < SURE_SHARE:
            # A jolt can throw the picture further than the pyramid reaches. Correlation has no such limit.
            small = [cv2.pyrDown(picture).astype(f32) - 128 for picture in (self.view, view)]
            shift, _ = cv2.phaseCorrelate(*small)
            if np.hypot(*(4 * np.array(shift) - guess[:, 2])) > WINDOW / 2:
                other = self._follow(view, np.column_stack([np.eye(2), 4 * np.array(shift)]))
                fit = other if fit is None or (other and other.share > fit.share) else fit
        return fit

    def _follow(self, view: Bytes, guess: Affine) -> Fit | None:
        found, followed, _ = cv2.calcOpticalFlowPyrLK(
            self.view,
            view,
            (self.points - 0.5) / 2,
            (mapped(guess, self.points).astype(f32) - 0.5) / 2,
            winSize=(WINDOW, WINDOW),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        good = followed.ravel() == 1
        if good.sum() < FEWEST:
            return None
        affine, inliers = cv2.estimateAffine2D(
            self.points[good], found[good] * 2 + 0.5, ransacReprojThreshold=INLIER_PIXELS, maxIters=150
        )
        count = 0 if affine is None else int(inliers.sum())
        if count < max(FEWEST, INLIER_SHARE * len(self.points)):
            return None
        return Fit(np.asarray(affine, np.float64), count / len(self.points))
