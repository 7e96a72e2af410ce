"""Which files a batch holds."""

import glob
import os
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from isoline.batch.plan import RECORDS, is_output
from isoline.pipeline import InputError
from isoline.pipeline.secrets import is_url, masked
from isoline.sinks.keep import CLIPS
from isoline.sinks.ledger import Ledger

VIDEOS = {
    ".264", ".265", ".3g2", ".3gp", ".3gpp", ".amv", ".asf", ".av1", ".avi", ".cine", ".dav", ".divx", ".dv", ".f4v",
    ".flv", ".gif", ".h264", ".h265", ".hevc", ".ivf", ".m1v", ".m2t", ".m2ts", ".m2v", ".m4v", ".mj2", ".mjpeg",
    ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg", ".mpv", ".mts", ".mxf", ".nut", ".obu", ".ogm",
    ".ogv", ".qt", ".rm", ".rmvb", ".ser", ".tod", ".ts", ".vob", ".vro", ".webm", ".wmv", ".wtv", ".y4m",
}  # fmt: skip
MOST_KINDS = 12  # named in the report


def _clips_in(top: Path | None, folder: Path) -> set[str]:
    """The names of those that batches have written there, if this one writes there too."""
    ledgers = folder.glob(f".*{CLIPS}") if top and folder.resolve().is_relative_to(top) else ()
    return {path.name for ledger in ledgers for path in Ledger(ledger).entries}


class Search:
    """Finds videos by their suffixes, and keeps count of all that it passes over."""

    def __init__(self, out_dir: Path, clips: Path | None = None) -> None:
        self.out_dir = out_dir
        self.passed_over: Counter[str] = Counter()
        self._clips = cache(partial(_clips_in, clips and clips.resolve()))

    def files(self, text: str) -> Iterator[tuple[Path, Path]]:
        """Each file, and the name that it would like: below a folder its place is kept."""
        if is_url(text):
            raise InputError(f"{masked(text)}: batch takes files; give a URL to track")
        is_glob = not os.path.lexists(text) and glob.has_magic(text)
        matches = sorted(glob.glob(text, recursive=True)) if is_glob else [text]  # noqa: PTH207 - pathlib takes no absolute glob
        if not matches:
            raise InputError(f"{text}: nothing matches")
        for path in map(Path, matches):
            if path.is_dir():
                yield from ((file, file.relative_to(path)) for file in sorted(self._below(path)) if self._takes(file))
            elif not is_glob or self._takes(path):
                yield path, Path(path.name)

    def _below(self, top: Path) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.passed_over[f"unreadable folder {error.filename}"] += 1

        seen = set()
        for folder, folders, names in os.walk(top, onerror=unreadable, followlinks=True):
            if (real := Path(folder).resolve()) in seen:  # a link can lead round in a circle
                folders.clear()
                continue
            seen.add(real)
            hidden = {name for name in names if name.startswith(".")}
            self.passed_over.update("hidden" for name in hidden if Path(name).suffix.lower() in VIDEOS)
            self.passed_over.update(f"hidden folder {name}" for name in folders if name[0] == "." and name != RECORDS)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (Path(folder, name) for name in names if name not in hidden)

    def _takes(self, file: Path) -> bool:
        if is_output(file, self.out_dir) or file.name in self._clips(file.parent):
            return False
        # A broken link is kept, so that it fails by name.
        is_video = file.suffix.lower() in VIDEOS and (file.is_file() or not file.exists())
        self.passed_over.update([] if is_video else [file.suffix.lower() or "without a suffix"])
        return is_video

    def report(self) -> str:
        kinds = [f"{count} {kind}" for kind, count in self.passed_over.most_common(MOST_KINDS)]
        more = ", and others" * (len(self.passed_over) > MOST_KINDS)
        return f"Passed over: {', '.join(kinds)}{more}. To track such a file, give its name."
