"""Guarding the files that sinks write: nothing is lost unless a run has really started."""

import os
import sys
from contextlib import ExitStack
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import IO, Any
from weakref import WeakKeyDictionary

from isoline.pipeline import Frame, OutputError, Sink, Stream

StrPath = str | os.PathLike[str]

# Every output of each run, so that two sinks cannot write one file.
_claimed: WeakKeyDictionary[Stream, set[Path]] = WeakKeyDictionary()


def check_output(path: Path, inputs: list[Path], overwrite: bool) -> None:
    """Refuse a path that is an input, is taken or cannot be written."""
    try:
        if path.exists():
            # samefile sees through links, case and any other spelling.
            if any(source.exists() and path.samefile(source) for source in inputs):
                raise OutputError(f"{path}: that is the input, which is never overwritten")
            if path.is_dir():
                raise OutputError(f"{path}: that is a folder")
            if not overwrite:
                raise OutputError(f"{path}: it exists already (--overwrite, or overwrite=True, replaces it)")
            if not os.access(path, os.W_OK):
                raise OutputError(f"{path}: it is read-only")
        elif not path.parent.is_dir():
            raise OutputError(f"{path}: there is no folder {path.parent}")
        elif not os.access(path.parent, os.W_OK):
            raise OutputError(f"{path}: its folder is read-only")
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror}") from None


def not_ours(path: Path) -> OutputError:
    return OutputError(f"{path}: isoline cannot tell that it wrote this file, so never replaces it; move or delete it")


def stamp(stream: Stream, time: float) -> str:
    """A frame's time in a file's name: the time of day if it is live, and otherwise the time in its source."""
    if stream.live and (at := stream.time_of_day(time)):
        return f"{at + timedelta(seconds=0.5):%Y-%m-%d_%H-%M-%S%z}"  # the offset tells a repeated hour apart
    minutes, seconds = divmod(int(stream.start + time + 1e-6), 60)
    return f"{minutes // 60:02d}h{minutes % 60:02d}m{seconds:02d}s"


def unused(path: Path, *endings: str) -> Path:
    """The path, with a number if it is taken, or if it is with one of these endings in place of its suffix."""
    stems = (path.stem + f"_{number}" * (number > 1) for number in count(1))
    names = ([path.with_name(stem + ending) for ending in (path.suffix, *endings)] for stem in stems)
    return next(paths[0] for paths in names if not any(map(os.path.lexists, paths)))


def _in_use(path: Path) -> OutputError:
    return OutputError(f"{path}: another run is writing it")


def lock(descriptor: int, path: Path) -> None:
    """Keep other runs off an open file or folder until it is closed, or the process ends."""
    if sys.platform == "win32":
        return  # there, a file that is open cannot be set aside
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _in_use(path) from None
    except OSError:
        pass  # a file system without locks


def held(path: Path, mode: str, shown: Path | None = None) -> IO[bytes]:
    """Open and lock a file, unless another run makes it, takes it or sets it aside first."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open(mode))
            lock(file.fileno(), shown or path)
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise _in_use(shown or path)
        except (FileExistsError, FileNotFoundError):
            if not path.parent.is_dir():
                raise
            raise _in_use(shown or path) from None
        stack.pop_all()
    return file


class Replacement:
    """Sets existing files aside, so that their names can be written and the change undone."""

    def __init__(self, *paths: Path) -> None:
        self._paths = [path.resolve() for path in paths if path.is_file() or not path.exists()]
        self._aside: dict[Path, Path] = {}
        for number, path in enumerate(self._paths):
            if path.exists():
                self._aside[path] = path.rename(path.with_name(f".isoline-{os.getpid()}-{id(self)}-{number}"))

    def add(self, path: Path) -> None:
        """A new file, which undoing removes."""
        self._paths = list({*self._paths, path})

    def commit(self) -> None:
        for old in self._aside.values():
            old.unlink()

    def undo(self) -> None:
        for path in self._paths:
            path.unlink(missing_ok=True)
            if path in self._aside:
                self._aside[path].rename(path)


class ReplacingSink(Sink):
    """A sink whose `open` sets old files aside."""

    _replacement: Replacement | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Private attributes are the last run's state, which may hold open files.
        return {key: None if key.startswith("_") else value for key, value in vars(self).items()}

    def commit(self) -> None:
        if self._replacement:
            self._replacement.commit()
        self._replacement = None

    def abandon(self) -> None:
        if self._replacement:
            self._replacement.undo()
        self._replacement = None


class FileSink(ReplacingSink):
    """A sink that writes one file."""

    expendable = True
    _hold: IO[bytes] | None = None  # keeps other runs off it

    def __init__(self, path: StrPath, *, overwrite: bool = False) -> None:
        self.path, self.overwrite = Path(path), overwrite

    @property
    def name(self) -> str:
        return f"{type(self).__name__}({self.path})"

    def prepare(self, stream: Stream) -> None:
        check_output(self.path, stream.inputs, self.overwrite)
        claimed = _claimed.setdefault(stream, set())
        if self.path.resolve() in claimed:
            raise OutputError(f"{self.path}: two outputs have that name")
        claimed.add(self.path.resolve())
        stream.resources.callback(self._release)

    def open(self, frame: Frame) -> None:
        check_output(self.path, frame.stream.inputs, self.overwrite)
        self._release()
        path = self.path.resolve()
        if path.exists() and not path.is_file():
            return  # a pipe or a device
        with ExitStack() as stack:
            if self.overwrite and path.exists() and sys.platform != "win32":
                stack.enter_context(held(path, "ab"))
            replacement = Replacement(*[path] * (self.overwrite and path.exists()))
            try:
                self._hold = held(path, "xb")
            except OutputError:
                replacement.commit()  # the other run has the name now
                raise
            except OSError:
                replacement.undo()
                raise
            replacement.add(path)
            self._replacement = replacement

    def _release(self) -> None:
        if self._hold:
            self._hold.close()
        self._hold = None

    def abandon(self) -> None:
        self._release()
        super().abandon()


class LineSink(FileSink):
    """A file of lines, each frame's flushed at once so that a crash leaves all but the last."""

    _file: IO[bytes]

    def open(self, frame: Frame) -> None:
        super().open(frame)
        self._file = self.path.open("wb")

    def put(self, lines: bytes) -> None:
        self._file.write(lines)
        self._file.flush()

    def close(self, complete: bool) -> None:
        self._file.close()
