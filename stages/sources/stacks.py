"""TIFF files of several pages, as microscopes and high-speed cameras save a video. FFmpeg reads only the first."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, TiffImagePlugin

from isoline.pipeline import InputError
from isoline.stages.sources.upright import check_size

SUBFILE_TYPE, DESCRIPTION, THUMBNAIL = 254, 270, 1  # two tags, and a bit of the first
_UNREADABLE = OSError, EOFError, SyntaxError, TypeError, ValueError, KeyError, struct.error


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # damage is counted, not printed
        yield


def pages(path: Path) -> list[int]:
    """The numbers of a file's pictures. One that is cut off is the last; a file that is no TIFF has only page 0."""
    found: list[int] = []
    description = ""
    try:
        with _quietly(), TiffImagePlugin.TiffImageFile(path) as file:
            description = str(file.tag_v2.get(DESCRIPTION, ""))
            while True:
                if not file.tag_v2.get(SUBFILE_TYPE, 0) & THUMBNAIL:
                    found.append(file.tell())
                file.seek(file.tell() + 1)
    except EOFError:
        pass
    except _UNREADABLE:
        found.append(found[-1] + 1 if found else 0)
    declared = dict(re.findall(r"(?m)^(\w+)=([0-9]+)$", description)) if description.startswith("ImageJ") else {}
    if int(declared.get("channels", 1)) > 1 or {"slices", "frames"} <= declared.keys():
        raise InputError(f"{path}: this stack's pages mix channels or depths with time; save one of them on its own")
    if int(declared.get("images", 0)) > len(found) == 1:
        raise InputError(f"{path}: this stack does not list its pages, as past 4 GB; save it as an image sequence")
    return found or [0]


class Stack:
    """Reads pages, keeping the last file open, since finding a page again means walking past all before it."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._file: Image.Image | None = None

    def page(self, path: Path, number: int) -> NDArray[Any]:
        """Grey as uint8 or uint16, or BGRA."""
        try:
            with _quietly():
                if self._file is None or path != self._path:
                    self.close()
                    self._path, self._file = path, TiffImagePlugin.TiffImageFile(path)
                self._file.seek(number)
                check_size(str(path), *self._file.size)
                image = ImageOps.exif_transpose(self._file)
                if image.mode in ("F", "I"):
                    raise InputError(f"{path}: a stack's pages have 8 or 16 bits, not 32")
                if image.mode == "L" or image.mode.startswith("I;16"):
                    return np.asarray(image, np.uint8 if image.mode == "L" else np.uint16)
                return np.asarray(image.convert("RGBA"))[..., [2, 1, 0, 3]]
        except _UNREADABLE:
            raise InputError(f"{path}: page {number + 1} is damaged") from None

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
