"""Finding the parts of a picture where costly work is worth doing."""

from isoline.numerics.compiled import Floats, f32
from isoline.numerics.pieces import active_tiles, pieces

Window = tuple[slice, slice]


def active_windows(log_odds: Floats, least: float, tile: int, overhead: int) -> list[Window]:
    """Rows and columns round every clump of odds above `least`, with a margin of a tile. Lone pixels are noise.

    Windows are joined if that is cheaper, each costing as much in calls as `overhead` pixels do in work.
    """
    boxes = pieces(active_tiles(log_odds, f32(least), tile), 1)[1].tolist()
    if len(boxes) > 1:
        lefts, tops, rights, bottoms, _ = zip(*boxes, strict=True)
        whole = [min(lefts), min(tops), max(rights), max(bottoms), 0]
        areas = [
            (right - left) * (bottom - top) * tile**2 + overhead for left, top, right, bottom, _ in (whole, *boxes)
        ]
        boxes = [whole] if areas[0] < sum(areas[1:]) else boxes
    height, width = log_odds.shape
    return [
        (slice(top * tile, min(bottom * tile, height)), slice(left * tile, min(right * tile, width)))
        for left, top, right, bottom, _ in boxes
    ]
