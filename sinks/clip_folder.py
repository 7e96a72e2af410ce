"""One source's clips and stills in their folder: their names, and the record of them."""

import re
from pathlib import Path

from isoline.pipeline import OutputError, Stream
from isoline.sinks.clip import mended
from isoline.sinks.files import Replacement, check_output, stamp, unused
from isoline.sinks.keep import CLIPS
from isoline.sinks.ledger import Ledger

PART = ".part"  # ends the name of a file that is still being written
LONGEST_NAME = 100


def ledger_of(folder: Path, name: str) -> Ledger:
    """A live source has no name."""
    return Ledger(folder / f".{name or 'camera.live'}{CLIPS}")


def part_of(path: Path) -> Path:
    return path.with_name(path.name + PART)


def _name_of(stream: Stream) -> str:
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "_", Path(stream.source).stem)[:LONGEST_NAME].lstrip(".")
    return "" if stream.live else name or "clip"


class ClipFolder:
    """Making one only checks that it can be written. Times are on the frames' clock."""

    def __init__(self, path: Path, stream: Stream, name: str | None, overwrite: bool) -> None:
        if path.exists() and not path.is_dir():
            raise OutputError(f"{path}: that is a file, not a folder")
        self.path, self._stream, self._name = path, stream, _name_of(stream) if name is None else name
        self._ledger, self._made = ledger_of(path, self._name), list[Path]()
        check_output(self._ledger.path if path.exists() else path, [], True)
        self._old = [] if stream.live else self._ledger.own()
        for old in self._old:
            check_output(old, stream.inputs, overwrite)

    def open(self) -> Replacement:
        """Take it, and set a file's earlier clips aside."""
        made = [path for path in (self._ledger.path, self.path) if not path.exists()]
        self.path.mkdir(exist_ok=True)
        self._ledger.open(self._stream, self.path)
        self._made = made
        return Replacement(*self._old)

    def abandon(self) -> None:
        self._ledger.close()
        for path in self._made:
            path.rmdir() if path.is_dir() else path.unlink()

    def recover(self, time: float) -> None:
        """Finish what a killed run left."""
        self._ledger.prune()
        for part, entry in list(self._ledger.entries.items()):
            if part.suffix == PART and entry.describes(part):
                self.publish(part, unused(part.with_suffix("")), time)

    def new_path(self, start: float) -> Path:
        self.path.mkdir(exist_ok=True)  # users clear out clips by deleting it
        name = "-".join(filter(None, (self._name, stamp(self._stream, start))))
        return unused(self.path / f"{name}.mp4", ".jpg", f".mp4{PART}")

    def begin(self, part: Path, time: float) -> None:
        self._ledger.note(part, time, finished=False)

    def publish(self, part: Path, path: Path, time: float) -> Path | None:
        """Give a clip its name, so that whatever has one plays."""
        self._ledger.forget(part)
        if not mended(part):
            part.unlink(missing_ok=True)
            return None
        self._ledger.note(part.rename(path), time, finished=True)
        return path

    def put(self, path: Path, content: bytes, time: float) -> Path:
        try:
            part_of(path).write_bytes(content)
            self._ledger.note(part_of(path).rename(path), time, finished=True)
        finally:
            part_of(path).unlink(missing_ok=True)
        return path
