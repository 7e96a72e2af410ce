"""The outputs that cover every file which has been finished into a folder, by this batch or by an earlier one."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from isoline.batch.findings import SUFFIX, Findings
from isoline.batch.index import index_page
from isoline.batch.plan import RECORDS, digest
from isoline.pipeline import OutputError
from isoline.settings import Settings
from isoline.sinks.episode_table import COLUMNS, csv_lines
from isoline.sinks.files import check_output
from isoline.sinks.keep import CLIPS, Keep
from isoline.sinks.ledger import Ledger
from isoline.sinks.results import TABLES, join_tables
from isoline.stages.sources.stills import natural_order

EPISODES, INDEX = "episodes.csv", "index.html"


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _put(content: bytes, path: Path) -> None:
    draft = path.with_name(f".isoline-{os.getpid()}-{path.name}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Joined:
    def __init__(self, out_dir: Path, settings: Settings) -> None:
        self.out_dir, self.settings = out_dir.resolve(), settings
        self.tables = settings.tables and settings.tables.resolve()
        self.keep = None if settings.keep is None else Keep(settings.keep)
        self.paths = {self.out_dir / EPISODES, self.out_dir / INDEX}
        self.paths |= {self.tables / name for name in (*TABLES, EPISODES)} if self.tables else set()

    def _receipt(self, path: Path) -> Path:
        name = path.relative_to(self.out_dir) if path.is_relative_to(self.out_dir) else path
        return self.out_dir / RECORDS / f"{digest(name)}.joined"

    def _is_ours(self, path: Path) -> bool:
        try:
            return self._receipt(path).read_text() == _content(path)
        except OSError:
            return False

    def check(self) -> None:
        """Refuse to replace a file that someone else wrote or has changed."""
        for folder in self.settings.given("tables", "clips").values():
            if folder.exists() and not folder.is_dir():
                raise OutputError(f"{folder}: that is a file, not a folder")
        for path in sorted(path for path in self.paths if path.exists()):
            check_output(path, [], self.settings.overwrite or self._is_ours(path))

    def _write(self, path: Path, writer: Callable[[Path], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        writer(path)
        self._receipt(path).write_text(_content(path))

    def _findings(self) -> list[tuple[Path, Findings]]:
        """Without whatever has been deleted since."""

        def there(names: list[str]) -> list[str]:
            return [name for name in names if (self.out_dir / name).exists()]

        result = []
        for path in (self.out_dir / RECORDS).glob(f"*{SUFFIX}"):
            if (found := Findings.load(path)) and (outputs := there(found.outputs)):
                found.outputs = outputs
                found.episodes = [row | {key: there(row[key]) for key in ("clips", "stills")} for row in found.episodes]
                result.append((path, found))
        return sorted(result, key=lambda item: natural_order(Path(item[1].shown)))

    def write(self, failed: list[tuple[str, str]]) -> int:
        """Returns the number of episodes."""
        if self.keep and self.settings.clips:
            with suppress(OSError):
                self.keep.tidy(map(Ledger, sorted(self.settings.clips.rglob(f".*{CLIPS}"))), time.time())
        findings = self._findings()
        rows = [
            [*(row[column] for column in COLUMNS), "|".join(row["clips"]), "|".join(row["stills"])]
            for _, found in findings
            for row in found.episodes
        ]
        self._write(self.out_dir / EPISODES, partial(_put, csv_lines([(*COLUMNS, "clips", "stills"), *rows])))
        self._write(self.out_dir / INDEX, partial(_put, index_page([found for _, found in findings], failed).encode()))
        folders = [folder for path, _ in findings if (folder := path.with_suffix(".tables")).is_dir()]
        for name in (*TABLES, EPISODES) if self.tables else ():
            if self.tables and self.tables / name != self.out_dir / EPISODES:
                parts = [folder / name for folder in folders if (folder / name).exists()]
                self._write(self.tables / name, partial(join_tables, parts))
        return len(rows)
