from itertools import combinations

import numpy as np
import pytest

from isoline import per_frame
from isoline.pipeline import Contour
from isoline.pipeline.boxes import BoxXYWH
from isoline.sinks import Overlay, lettering, overlay
from isoline.stages import calibrate, count_line, crop
from support import blank, square, staged


@pytest.fixture
def plates(monkeypatch):
    """Draws a frame, and gives each plate as left, top, right and bottom, with the line that leads to it."""
    drawn, tag = [], overlay.Canvas.tag

    def noted(canvas, glyphs, place, ink):
        drawn.append((place.left, place.top, place.left + glyphs.shape[1], place.top + len(glyphs), place.leader))
        tag(canvas, glyphs, place, ink)

    def draw(frame, using=None):
        drawn.clear()
        (using or Overlay()).draw(frame)
        return list(drawn)

    monkeypatch.setattr(overlay.Canvas, "tag", noted)
    return draw


def shaped(*rings):
    pieces = tuple(Contour(np.float32(ring)) for ring in rings)
    points = np.concatenate(rings)
    return square(1, 0, 0).replace(contours=pieces, box=BoxXYWH(*points.min(0), *np.ptp(points, axis=0)))


def distance(plate, mask):
    y, x = np.nonzero(mask)
    return np.hypot(x - x.clip(plate[0], plate[2] - 1), y - y.clip(plate[1], plate[3] - 1)).min()


BLOCK, SPECK = [(200, 150), (260, 150), (260, 220), (200, 220)], [(10, 30), (14, 30), (14, 34)]


@pytest.mark.parametrize(
    "rings",
    [
        [[(20, 220), (290, 30), (300, 40), (30, 230)]],
        [[(280, 20), (300, 20), (300, 220), (20, 220), (20, 200), (280, 200)]],
        [BLOCK, SPECK],
        [[(100, 0), (140, 0), (140, 50), (100, 50)]],
    ],
    ids=["slanting", "bent", "in pieces", "at the top"],
)
def test_a_label_stands_against_its_object(plates, rings):
    (plate,) = plates(next(iter(blank(1, (320, 240)))).replace(objects=[shaped(*rings)]))
    assert 0 < distance(plate, shaped(rings[0]).mask((320, 240))) <= 6


def test_a_label_goes_by_the_part_that_a_crop_shows(plates):
    frame = next(iter(blank(1, (320, 240)) | crop(100, 100, 220, 140)))
    found = shaped([(0, 0), (90, 0), (90, 90), (0, 90)], BLOCK)
    (plate,) = plates(frame.replace(objects=[found]))
    assert 0 < distance(plate, found.mask((320, 240))[100:, 100:]) <= 6


@pytest.mark.parametrize("seed", range(20))
def test_labels_never_overlap_and_each_touches_or_points_to_its_object(plates, seed):
    rng = np.random.default_rng(seed)
    places = dict(enumerate(map(tuple, (rng.uniform(0, 240, 2) + rng.normal(0, 25, (12, 2))).clip(0, 239)), 1))
    frame = next(iter(staged([places]) | count_line("gate", places[1], (319, 120))))
    caption, *names = plates(frame)
    assert len(names) == 12
    for a, b in combinations([caption, *names], 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    for plate, found in zip(names, frame.objects, strict=True):
        assert min(plate[:2]) >= 0 and plate[2] <= 320 and plate[3] <= 240
        assert distance(plate, found.mask((320, 240))) <= 8 or plate[4]


def test_a_label_keeps_off_a_neighbour_and_does_not_flit_back(plates):
    using = Overlay()
    near, far = staged([{1: (100, 100), 2: (100, 76)}, {1: (100, 100), 2: (250, 76)}])
    first = plates(near, using)
    assert all(distance(plate, found.mask((320, 240))) > 0 for plate in first for found in near.objects)
    assert plates(far, using)[0] == first[0]


def test_the_first_plate_of_a_process_has_its_last_word():
    lettering._face.cache_clear(), lettering.plate.cache_clear()
    first = lettering.plate("gate: left 1, right 1", 11)
    assert (1 - first).sum() > (1 - lettering.plate("gate: left 1, right", 11)).sum() + 5


def test_a_label_has_the_speed_if_a_unit_was_chosen(monkeypatch):
    texts = []
    monkeypatch.setattr(overlay, "plate", lambda text, size: texts.append(text) or lettering.plate(text, size))
    moving = per_frame(lambda frame: frame.replace(objects=[o.replace(velocity=(100, 0)) for o in frame.objects]))
    pipeline = staged([{1: (50 + 4 * i, 100)} for i in range(30)]) | moving
    for unit in None, "km/h":
        Overlay().draw(list(pipeline | calibrate(scale="0,0 100,0=10m", speed_unit=unit))[20])
    assert texts == ["1", "1: 36 km/h"]
