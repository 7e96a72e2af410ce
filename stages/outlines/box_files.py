"""Reading a detector's file: MOTChallenge text, or COCO JSON."""

import re
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from isoline.pipeline import InputError
from isoline.pipeline.errors import require
from isoline.stages.outlines.hints import Hints
from isoline.stages.sources.stills import natural_order

LARGEST = 1 << 30  # bytes: about twenty million boxes
NONE = -1.0  # for a score or a class
FRAME, SCORE, CLASS = 0, 5, 6  # columns. The box is between the first two


class Boxes:
    """All of a file's boxes, by frame from 0."""

    def __init__(self, rows: np.ndarray, names: dict[int, str]) -> None:
        require(bool(np.isfinite(rows).all() and (abs(rows[:, 1:5]) < 1e6).all()), "a number in it is out of all range")
        rows = rows[np.argsort(rows[:, FRAME], kind="stable")]
        self._rows = rows = rows[(rows[:, 3:5] > 0).all(1)]
        require(
            not len(rows) or rows[:, 3:5].max() > 1, "its boxes are fractions of the picture, and need to be pixels"
        )
        self._frames, self._names, scores = rows[:, FRAME].copy(), names, rows[:, SCORE]
        self._scored = not np.isin(scores, (NONE, 1)).all()
        if self._scored and not 0 <= scores.min() <= scores.max() <= 1:
            scores[:] = 1 / (1 + np.exp(-scores.clip(-30, 30)))  # some detectors give log-odds
        # The detector may have run on only one frame in a few. It found nothing in those of them that have no row.
        self._every = int(np.gcd.reduce(np.diff(np.unique(self._frames)).astype(np.int64))) or None

    def are_in(self, size: tuple[int, int]) -> bool:
        inside = ((self._rows[:, 1:3] < size) & (self._rows[:, 1:3] + self._rows[:, 3:5] > 0)).all(1)
        return not len(inside) or bool(inside.mean() > 0.5)

    def at(self, frame: int) -> Hints | None:
        """None if the detector did not see that frame."""
        rows = self._rows[slice(*np.searchsorted(self._frames, (frame, frame + 1)))]
        if not len(rows) and not (self._every and (frame - self._frames[0]) % self._every == 0):
            return None
        classes = rows[:, CLASS].astype(int).tolist()
        labels = [None if number == NONE else self._names.get(number, str(number)) for number in classes]
        data = [{} if number == NONE else {"class_id": number} for number in classes]
        return Hints(rows[:, 1:5], (), rows[:, SCORE] if self._scored else None, labels, data, complete=True)


def _mot_rows(text: str) -> Iterator[float]:
    has_rows = False
    for number, line in enumerate(text.splitlines(), 1):
        # Semicolons or tabs between the fields leave commas free to be decimal ones.
        fields = re.split(
            r"[,\s]+",
            (re.sub(r"[;\t]", " ", line.replace(",", ".")) if re.search(r"[;\t]", line) else line)
            .replace('"', "")
            .strip(", "),
        )
        if not any(fields) or (not has_rows and re.search(r"[A-DF-Za-df-z]", line)):
            continue  # a heading
        try:
            frame, _, left, top, width, height, score = map(float, [*fields, "-1"][:7])
        except ValueError:
            raise InputError(f"line {number} is not frame, id, left, top, width, height, score") from None
        require(frame >= 1 and frame.is_integer(), f"line {number}: MOTChallenge text counts frames from 1")
        has_rows = True
        # It counts pixels from 1 too, and a box starts half a pixel before the centre of its first.
        yield from (frame - 1, left - 1.5, top - 1.5, width, height, score, NONE)
    require(has_rows or not text.strip(), "it is neither MOTChallenge text nor COCO JSON")


def _coco_rows(document: Any, names: dict[int, str]) -> Iterator[float]:
    frames, results = None, document
    try:
        if isinstance(document, dict):
            results = document["annotations"]
            names |= {int(category["id"]): str(category["name"]) for category in document.get("categories", ())}
            if images := document.get("images"):
                images.sort(key=lambda image: (natural_order(Path(image.get("file_name", ""))), image["id"]))
                frames = {image["id"]: number for number, image in enumerate(images)}
        for result in results:
            (x, y, width, height), image = result["bbox"], result["image_id"]
            number = int(result.get("category_id", NONE))
            if "category_name" in result:
                names[number] = str(result["category_name"])
            frame = frames[image] if frames else int(image)
            yield from map(float, (frame, x - 0.5, y - 0.5, width, height, result.get("score", NONE), number))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            "each COCO result needs a frame's number as its image_id, and a bbox of four numbers"
        ) from None


def read_boxes(path: Path) -> Boxes:
    names: dict[int, str] = {}
    try:
        require(path.stat().st_size <= LARGEST, "it is larger than 1 GB")
        text = path.read_text(encoding="utf-8-sig")
        rows = _coco_rows(orjson.loads(text), names) if re.match(r"\s*[\[{]", text) else _mot_rows(text)
        return Boxes(np.array(array("d", rows)).reshape(-1, 7), names)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not saved as UTF-8") from None
    except (InputError, orjson.JSONDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
