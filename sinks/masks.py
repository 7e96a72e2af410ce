"""A 16-bit label image for each frame."""

import re
from pathlib import Path

import cv2
import numpy as np

from isoline.pipeline import Frame, OutputError, Stream
from isoline.pipeline.objects import fill
from isoline.sinks.files import Replacement, ReplacingSink, StrPath, check_output

LARGEST_LABEL = 65535


class MaskWriter(ReplacingSink):
    """Writes 000000.png, 000001.png, ... at source size: 0, or the id of the object there.

    Ids past 65535 wrap round to 1. Overwriting removes all earlier masks, and no other file.
    """

    threaded = True

    def __init__(self, folder: StrPath, *, overwrite: bool = False) -> None:
        self.folder, self.overwrite = Path(folder), overwrite
        self._made_folder = False

    @property
    def name(self) -> str:
        return f"MaskWriter({self.folder})"

    def _old_masks(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.png") if re.fullmatch(r"[0-9]{6,}", path.stem))

    def prepare(self, stream: Stream) -> None:
        if not self.folder.is_dir():
            if self.folder.exists():
                raise OutputError(f"{self.folder}: that is a file, and masks need a folder")
            check_output(self.folder, [], self.overwrite)
            return
        inputs = {path.resolve() for path in stream.inputs}
        if any(
            self.folder.samefile(folder) for folder in {path.parent for path in inputs if path.suffix.lower() == ".png"}
        ):
            raise OutputError(f"{self.folder}: the input images are there, and are never overwritten")
        for path in self._old_masks():
            check_output(path, [path] if path.resolve() in inputs else [], self.overwrite)

    def open(self, frame: Frame) -> None:
        is_new, self._made_folder = not self.folder.exists(), False
        self.folder.mkdir(exist_ok=True)
        self._made_folder = is_new
        self._replacement = Replacement(*{*self._old_masks(), self._path(frame)})

    def _path(self, frame: Frame) -> Path:
        return self.folder / f"{frame.index:06d}.png"

    def write(self, frame: Frame) -> None:
        labels = np.zeros(frame.stream.size[::-1], np.uint16)
        for found in frame.objects:
            fill(labels, found.rings, (found.id - 1) % LARGEST_LABEL + 1)
        self._path(frame).write_bytes(cv2.imencode(".png", labels)[1].tobytes())

    def abandon(self) -> None:
        super().abandon()
        if self._made_folder:
            self.folder.rmdir()
