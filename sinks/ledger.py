"""A record of the files that isoline wrote, so that it never deletes any other."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import orjson

HEAD = 4096  # bytes of a file that are compared


def _digest(path: Path, length: int) -> str:
    with path.open("rb") as file:
        return hashlib.sha256(file.read(length)).hexdigest()[:32]


class Ledger:
    """A line for each file in its folder: the name, how it starts, and its size once it is finished."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def own(self) -> list[Path]:
        """The files that are still as they were written."""
        entries = {}
        with suppress(FileNotFoundError):
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # the last line of a killed run
                    name, length, digest, size = orjson.loads(line)
                    entries[self.path.with_name(bytes.fromhex(name).decode(errors="surrogateescape"))] = (
                        length,
                        digest,
                        size,
                    )
        return [
            path
            for path, (length, digest, size) in entries.items()
            if path.is_file() and size in (None, path.stat().st_size) and _digest(path, length) == digest
        ]

    @staticmethod
    def note(file: IO[bytes], path: Path, finished: bool) -> bool:
        """Add a file to the open ledger. False if it has nothing to know it by yet."""
        size = path.stat().st_size
        if size or finished:
            length, name = min(size, HEAD), path.name.encode(errors="surrogateescape").hex()
            file.write(orjson.dumps([name, length, _digest(path, length), size if finished else None]) + b"\n")
            file.flush()
        return bool(size or finished)
