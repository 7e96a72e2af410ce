"""Finding the parts of a picture where costly work is worth doing."""

import numpy as np

from isoline.numerics.compiled import Floats
from isoline.numerics.pieces import active_tiles, pieces

Window = tuple[slice, slice]


def active_windows(log_odds: Floats, tile: int, overhead: int) -> list[Window]:
    """Rows and columns round every clump of positive odds, with a margin of a tile. Lone pixels are noise.

    Windows are joined if that is cheaper, each costing as much in calls as `overhead` pixels do in work.
    """
    _, stats = pieces(active_tiles(log_odds, tile), 1)
    boxes, areas = stats[:, :4] * tile, (stats[:, 2] - stats[:, 0]) * (stats[:, 3] - stats[:, 1]) * tile**2
    if len(boxes) > 1:
        whole = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])
        if (whole[2] - whole[0]) * (whole[3] - whole[1]) < areas.sum() + overhead * (len(boxes) - 1):
            boxes = whole[None]
    height, width = log_odds.shape
    return [
        (slice(top, min(bottom, height)), slice(left, min(right, width)))
        for left, top, right, bottom in boxes.tolist()
    ]
