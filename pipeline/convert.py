"""Objects in other libraries' forms."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from isoline.pipeline.objects import TrackedObject


def to_detections(objects: Sequence[TrackedObject], size: tuple[int, int]) -> Any:
    """A `supervision.Detections` with masks and tracker ids, for a source of (width, height)."""
    # Other libraries put (0, 0) at the top-left pixel's corner, half a pixel before its centre.
    boxes = np.array([found.box for found in objects], np.float32).reshape(-1, 4)
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) + 0.5
    keys = dict.fromkeys(key for found in objects for key in found.data if key != "class_id")
    columns: dict[str, Any] = {key: [found.data.get(key) for found in objects] for key in keys}
    if any(found.label for found in objects):
        columns["class_name"] = np.array([found.label or "" for found in objects], str)
    return import_module("supervision").Detections(
        xyxy=corners,
        mask=np.array([found.mask(size) for found in objects], bool).reshape(-1, size[1], size[0]),
        confidence=np.array([1 if found.score is None else found.score for found in objects], np.float32),
        class_id=np.array([found.data.get("class_id", 0) for found in objects], int),
        tracker_id=np.array([found.id for found in objects], int),
        data={"state": np.array([found.state for found in objects], str)} | columns,
    )


def to_coco(
    objects: Sequence[TrackedObject], size: tuple[int, int], image_id: int, first_id: int = 1
) -> list[dict[str, Any]]:
    """COCO annotations, numbered from `first_id`. Masks are run lengths, since COCO's polygons have no holes."""
    annotations = []
    for number, found in enumerate(objects, first_id):
        columns = found.mask(size).ravel("F")
        changes = np.flatnonzero(np.diff(columns, prepend=False))
        x, y, width, height = found.box
        annotations.append(
            {
                "id": number,
                "image_id": image_id,
                "category_id": found.data.get("class_id", 1),
                "track_id": found.id,
                "iscrowd": 0,
                "bbox": [round(x + 0.5, 2), round(y + 0.5, 2), width, height],
                "area": int(np.count_nonzero(columns)),
                "segmentation": {"size": [size[1], size[0]], "counts": np.diff([0, *changes, columns.size]).tolist()},
            }
            | ({} if found.score is None else {"score": found.score})
        )
    return annotations
