"""Text in any script, as a picture."""

import shutil
import subprocess
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from isoline.pipeline.log import printable

BUILT_IN = "sans"  # OpenCV's own font: Latin, Cyrillic, Hebrew and Arabic
# Where there is no fontconfig to ask.
WIDE_FONTS = (
    "/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
    *(f"C:/Windows/Fonts/{name}" for name in ("segoeui.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttf", "LeelawUI.ttf")),
)
WEIGHT = 500  # text that is measured at another is too wide for its plate, and loses its last word
NO_CHARACTER = "\U0010fffd"


@cache
def _face(font: str) -> cv2.FontFace:
    return cv2.FontFace(font)


def _drawn(text: str, font: str, size: int) -> NDArray[np.uint8]:
    """White on black, with the baseline `size` rows down."""
    _, _, width, _ = cv2.getTextSize((0, 0), text, (0, size), _face(font), size, WEIGHT)
    image = np.zeros((size + (size + 2) // 3, width + 1), np.uint8)
    cv2.putText(image, text, (0, size), (255,), _face(font), size, WEIGHT, cv2.PUT_TEXT_ALIGN_LEFT)
    return image


@lru_cache(4096)
def _font_for(character: str) -> str | None:
    def has(font: str) -> bool:
        return not np.array_equal(_drawn(character, font, 12), _drawn(NO_CHARACTER, font, 12))

    if character.isascii() or has(BUILT_IN):
        return BUILT_IN
    fonts = list(WIDE_FONTS)
    if finder := shutil.which("fc-match"):
        words = [finder, "--format=%{file}", f"sans:charset={ord(character):x}"]
        fonts = [subprocess.run(words, capture_output=True, text=True, check=False).stdout]
    return next((font for font in fonts if Path(font).is_file() and has(font)), None)


def legible(text: str) -> str:
    """Text that can be drawn: what no font of this computer has is spelt in Latin letters."""
    characters = (c if c.isprintable() else " " for c in printable(text))
    return "".join(c if _font_for(c) else anyascii(c) or f"<{ord(c):x}>" for c in characters)


@lru_cache(1024)
def plate(text: str, size: int) -> NDArray[np.float32]:
    """A plate with even sides, for letters of `size` pixels: 0 on the letters, 1 round them."""
    runs = [_drawn("".join(run), font or BUILT_IN, size) for font, run in groupby(legible(text), _font_for)]
    letters, margin = np.hstack(runs), max(1, size // 6)
    letters = np.pad(letters, ((0, len(letters) % 2), (margin, margin + letters.shape[1] % 2)))
    return np.asarray(1 - letters / 255, np.float32)
