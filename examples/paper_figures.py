"""Redraw the two papers' synthetic experiments as pictures, in the current folder."""

import cv2
import numpy as np

from isoline import segment
from isoline.numerics.boundary import stopping
from isoline.numerics.coupled import coupled_step
from isoline.numerics.cues import codes_of
from isoline.numerics.fronts import FRONTS, propagate
from isoline.numerics.parzen import gaussian_energy, parzen_energy
from isoline.numerics.segmentation import descend, level_set

Y, X = np.mgrid[:200, :200] - 99.5
RADIUS, ANGLE = np.hypot(X, Y), np.arctan2(Y, X)
BLOB = 60 + 10 * np.sin(3 * ANGLE) > RADIUS
rng = np.random.default_rng(0)


def panel(image, *masks):
    out = cv2.cvtColor(image.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    for mask, colour in zip(masks, [(0, 0, 255), (255, 90, 0), (0, 200, 0)], strict=False):
        rings = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        cv2.drawContours(out, rings, -1, colour, 2)
    return np.pad(out, ((2, 2), (2, 2), (0, 0)), constant_values=255)


def save(name, panels):
    cv2.imwrite(f"{name}.png", np.hstack(panels))
    print(f"{name}.png")


def stripes(angle, period=5):
    return 128 + 60 * np.sin(2 * np.pi * (X * np.cos(angle) + Y * np.sin(angle)) / period) + rng.normal(0, 12, X.shape)


# Paragios and Deriche, Fig. 3: Hermes moves the most curved part first, so a lower stall shows a later stage.
star = 55 + 30 * np.sin(5 * ANGLE) > RADIUS
stages = [propagate(star, 0.0, metric=1.0, stall=stall) > 0 for stall in (9, 0.08, 0.05, 0.04, 0.033)]
save("paragios-3-curvature-flow", [panel(star * 60 + 170, inside) for inside in stages])

# Fig. 7: from the border onto the edges, by each front; then with the geodesic terms.
shapes = (28 + 12 * np.sin(5 * np.arctan2(Y + 40, X + 40)) > np.hypot(X + 40, Y + 40)) | (
    np.maximum(abs(X - 45), abs(Y - 40)) < 32
)
image = 60 + 140 * shapes.astype(np.float32)
g = stopping(np.hypot(*np.gradient(cv2.GaussianBlur(image, (0, 0), 1))), 12)
ends = [propagate(RADIUS >= 0, -g, front=front) for front in FRONTS] + [propagate(RADIUS >= 0, -g, metric=g)]
save("paragios-7-fronts", [panel(image, phi > 0) for phi in ends])

# Brox et al., Fig. 2: overlapping contours both retreat.
discs = [np.hypot(X - x, Y) < 45 for x in (-25, 25)]
image, phis, panels = 70.0 + 110 * (discs[0] | discs[1]), list(map(level_set, discs)), []
for _ in range(4):
    panels.append(panel(image, *(phi > 0 for phi in phis)))
    for _ in range(2):
        regions = [(phi, np.s_[:, :]) for phi in phis]
        phis = coupled_step(regions, codes_of(image[None]), np.ones(1, np.float32), 1.0, np.zeros_like(phis[0]))
save("brox-2-overlap", panels)

# Fig. 3: unsmoothed noise that differs in mean, or only in deviation; and the start.
start, panels = (Y + 100) // 23 % 2 == 1, []
for outer, inner in ((113, 25), (142, 25)), ((128, 25), (128, 50)):
    image, phis = np.where(BLOB, rng.normal(*inner, X.shape), rng.normal(*outer, X.shape)), [level_set(start)]
    for model, alpha in ((gaussian_energy, 0.05), (parzen_energy, 0.3), (parzen_energy, 1.0)):
        phis, _ = descend(codes_of(image[None]), phis, model, 200, alpha)
    panels.append(panel(image, phis[0] > 0))
save("brox-3-noise", [*panels, panel(255 * start)])

# Fig. 1, 4 and 11: textures that differ in orientation; in scale, with one scale and with two; and four of them.
turned, scaled = (np.where(BLOB, stripes(0.5), other).clip(0, 255) for other in (stripes(2), stripes(0.5, 16)))
four = np.choose((8 * np.sin(Y / 20) < X) + 2 * (Y > 10), [stripes(k * np.pi / 4) for k in range(4)]).clip(0, 255)
labels = segment(four, 4)
panels = [panel(turned, segment(turned)), *(panel(scaled, segment(scaled, scales=scales)) for scales in (1, 2))]
save("brox-4-textures", [*panels, panel(four, labels & 1, labels & 2)])
