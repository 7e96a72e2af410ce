"""A PNG for each frame: its labels, or its picture."""

import os
import re
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np

from isoline.pipeline import Frame, OutputError, Stream
from isoline.pipeline.objects import fill
from isoline.sinks.files import Replacement, ReplacingSink, StrPath, check_output, lock, not_ours

LARGEST_LABEL = 65535
HEADER = 33  # bytes of a PNG before its second chunk
_TEXT = b"tEXtSoftware\0isoline"
SIGNATURE = (len(_TEXT) - 4).to_bytes(4) + _TEXT + zlib.crc32(_TEXT).to_bytes(4)


def _is_signed(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not path.is_symlink() and file.read(HEADER + len(SIGNATURE))[HEADER:] == SIGNATURE
    except OSError:
        return False


class MaskWriter(ReplacingSink):
    """Writes 000000.png, 000001.png, ... at source size: 0, or the id of the object there.

    Ids past 65535 wrap round to 1. Overwriting removes all the masks that isoline wrote, and no other file.
    """

    threaded = expendable = True

    def __init__(self, folder: StrPath, *, overwrite: bool = False) -> None:
        self.folder, self.overwrite = Path(folder), overwrite
        self._made_folder = False

    @property
    def name(self) -> str:
        return f"{type(self).__name__}({self.folder})"

    def _numbered(self) -> dict[Path, bool]:
        """Each file with a mask's name, and whether isoline wrote it."""
        named = (path for path in self.folder.glob("*.png") if re.fullmatch(r"[0-9]{6}|[1-9][0-9]{6,}", path.stem))
        return {path: _is_signed(path) for path in sorted(named)}

    def prepare(self, stream: Stream) -> None:
        if not self.folder.is_dir():
            if self.folder.exists():
                raise OutputError(f"{self.folder}: that is a file, not a folder")
            check_output(self.folder, [], self.overwrite)
            return
        inputs = {path.resolve() for path in stream.inputs}
        if any(
            self.folder.samefile(folder) for folder in {path.parent for path in inputs if path.suffix.lower() == ".png"}
        ):
            raise OutputError(f"{self.folder}: the input images are there, and are never overwritten")
        for path in (path for path, ours in self._numbered().items() if ours):
            check_output(path, [path] if path.resolve() in inputs else [], self.overwrite)

    def open(self, frame: Frame) -> None:
        is_new, self._made_folder = not self.folder.exists(), False
        self.folder.mkdir(exist_ok=True)
        if sys.platform != "win32":
            frame.stream.resources.callback(os.close, descriptor := os.open(self.folder, os.O_RDONLY))
            lock(descriptor, self.folder)
        self._made_folder = is_new
        last, found = frame.index + (frame.stream.duration or 0) * frame.stream.rate, self._numbered()
        for path, ours in found.items():
            if ours:
                check_output(path, [], self.overwrite)
            elif frame.index <= int(path.stem) <= last:
                raise not_ours(path)
        self._replacement = Replacement(*{*filter(found.get, found), self._path(frame)})

    def _path(self, frame: Frame) -> Path:
        return self.folder / f"{frame.index:06d}.png"

    def _image(self, frame: Frame) -> np.ndarray:
        labels = np.zeros(frame.stream.size[::-1], np.uint16)
        for found in frame.objects:
            fill(labels, found.rings, (found.id - 1) % LARGEST_LABEL + 1)
        return labels

    def write(self, frame: Frame) -> None:
        png, path = cv2.imencode(".png", self._image(frame))[1].tobytes(), self._path(frame)
        if path.exists() and not _is_signed(path):
            raise not_ours(path)
        path.write_bytes(png[:HEADER] + SIGNATURE + png[HEADER:])

    def abandon(self) -> None:
        super().abandon()
        if self._made_folder:
            self.folder.rmdir()


class ImageWriter(MaskWriter):
    """Writes each frame's picture as 000000.png, 000001.png, ..., with a cut-out's transparency. Nothing is drawn."""

    def _image(self, frame: Frame) -> np.ndarray:
        return frame.image if frame.picture.alpha is None else np.dstack([frame.image, frame.picture.alpha])
