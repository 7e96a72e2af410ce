import json

import numpy as np

from isoline import to_coco, to_detections
from isoline.pipeline import Contour, TrackedObject
from support import square

SIZE = 64, 48
OUTER, HOLE, OTHER = square(1, 19.5, 9.5), square(1, 19.5, 9.5, 6), square(7, 4.5, 4.5, 10)
RING = TrackedObject(3, OUTER.box, OUTER.centroid, 364, (0, 0), (Contour(OUTER.rings[0], (HOLE.rings[0],)),), OUTER.box)


def test_a_mask_holds_the_pixels_whose_centres_are_inside():
    mask = RING.mask(SIZE)
    assert mask.sum() == 364 and mask[0, 10] and not mask[0, 9] and not mask[9, 19]
    assert square(1, -50, 5).mask(SIZE).sum() == 0 and square(1, 63.5, 47.5).mask(SIZE).sum() == 100


def test_supervision_takes_the_detections():
    import supervision

    detections = to_detections([RING, OTHER], SIZE)
    assert detections.tracker_id.tolist() == [3, 7] and detections.area.tolist() == [364, 100]
    assert detections.xyxy.tolist() == [[10, 0, 30, 20], [0, 0, 10, 10]]
    assert supervision.MaskAnnotator().annotate(np.zeros((48, 64, 3), np.uint8), detections).any()
    assert len(to_detections([], SIZE)) == 0


def test_pycocotools_reads_the_annotations(tmp_path):
    from pycocotools import coco, mask

    annotations = to_coco([RING, OTHER], SIZE, image_id=5)
    images = [{"id": 5, "width": 64, "height": 48}]
    (tmp_path / "a.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1}]})
    )
    dataset = coco.COCO(tmp_path / "a.json")
    for found, annotation in zip([RING, OTHER], dataset.loadAnns(dataset.getAnnIds(5)), strict=True):
        assert np.array_equal(dataset.annToMask(annotation), found.mask(SIZE))
        assert mask.toBbox(dataset.annToRLE(annotation)).tolist() == annotation["bbox"]
