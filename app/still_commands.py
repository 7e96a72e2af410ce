"""The files that `segment` and `flow` read and write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from isoline import images
from isoline.numerics.compiled import Bytes
from isoline.numerics.flow import flow_picture
from isoline.pipeline import InputError, OutputError
from isoline.pipeline.errors import require
from isoline.sinks.files import Replacement, check_output
from isoline.sinks.overlay import colour_of
from isoline.stages.sources import read_images
from isoline.terminal import say

PICTURES = ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"
FLO_TAG = b"PIEH"
TINT = 0.3


def _check(outputs: Sequence[tuple[Path, tuple[str, ...]]], inputs: list[Path], overwrite: bool) -> None:
    require(bool(outputs), "there is nothing to write: name an output")
    for path, suffixes in outputs:
        if path.suffix.lower() not in suffixes:
            raise OutputError(f"{path}: its name must end in {', '.join(suffixes)}")
        check_output(path, inputs, overwrite)
    require(len({path.resolve() for path, _ in outputs}) == len(outputs), "two outputs have one name")


def _write(contents: dict[Path, Bytes | bytes]) -> None:
    """All the files or none."""
    replacement = Replacement(*contents)
    try:
        for path, content in contents.items():
            path.write_bytes(content if isinstance(content, bytes) else cv2.imencode(path.suffix, content)[1].tobytes())
    except BaseException:
        replacement.undo()
        raise
    replacement.commit()
    say(f"Wrote {', '.join(map(str, contents))}")


def _overlay(image: Bytes, labels: Bytes) -> Bytes:
    colours = np.array([colour_of(label)[::-1] for label in range(4)], np.uint8)[labels]
    out = np.asarray(cv2.addWeighted(image, 1 - TINT, colours, TINT, 0), np.uint8)
    side = 2 + min(labels.shape) // 600
    out[cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8)) > 0] = 255
    return out


def segment(
    image: Path, labels: Path | None, output: Path | None, mask: Path | None, overwrite: bool, **options: Any
) -> None:
    wanted = [(path, suffixes) for path, suffixes in ((labels, (".png",)), (output, PICTURES)) if path]
    _check(wanted, [image, mask] if mask else [image], overwrite)
    (picture,), start = read_images(image), read_images(mask, backdrop=0)[0].max(2) if mask else None
    try:
        found = images.segment(picture, mask=start, **options)
    except InputError as error:
        raise InputError(f"{image}: {error}") from None
    _write({path: found if path is labels else _overlay(picture, found) for path, _ in wanted})


def flow(first: Path, second: Path, outputs: list[Path], overwrite: bool) -> None:
    _check([(path, (".flo", *PICTURES)) for path in outputs], [first, second], overwrite)
    pair = read_images(first, second)
    try:
        vectors = images.flow(*pair)
    except InputError as error:
        raise InputError(f"{first} and {second}: {error}") from None
    flo = FLO_TAG + np.array(vectors.shape[1::-1], "<i4").tobytes() + vectors.astype("<f4").tobytes()
    planes = np.ascontiguousarray(vectors.transpose(2, 0, 1))
    fastest = max(float(np.percentile(np.hypot(*planes), 99)), 0.5)
    _write({path: flo if path.suffix.lower() == ".flo" else flow_picture(planes, fastest) for path in outputs})
