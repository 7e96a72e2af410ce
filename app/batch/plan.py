"""What a batch's outputs are called, and which are finished."""

import hashlib
import json
import os
import shutil
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from isoline.batch.findings import SUFFIX, Findings
from isoline.config import names_file
from isoline.jobs import STAGES, build_sinks, check_settings, detections_for, stage_files
from isoline.pipeline import OutputError
from isoline.pipeline.secrets import looked_up
from isoline.settings import Settings

RECORDS = ".isoline"  # in the output folder: work in progress, and what each finished file was made from
# Options that change a file's episodes, clips and tables but not its other outputs; and those that change nothing.
LATER = "clips", "before", "after", "tables", "interval", "episode_"
IDLE = "overwrite", "quiet", "notify", "keep"


class Outcome(NamedTuple):
    status: Literal["done", "damaged", "failed"]
    note: str = ""


def _state(path: Path) -> list[int] | None:
    try:
        return [path.stat().st_size, path.stat().st_mtime_ns]
    except OSError:
        return None


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:32]


def _record(output: Path, out_dir: Path) -> Path:
    return out_dir / RECORDS / f"{digest(output.relative_to(out_dir))}.json"


@dataclass(frozen=True)
class Task:
    """One file. The paths that it opens are absolute, since a cluster's workers have folders of their own."""

    source: Path
    shown: str  # as the user would have typed it, which is how the log names it
    outputs: tuple[Path, ...]
    out_dir: Path
    name: Path  # of its outputs in that folder, without a suffix
    recipe: str  # a digest of the input's size and date, and of the settings that its outputs depend on
    whole_recipe: str  # and of the rest
    settings: Settings = field(compare=False, repr=False)
    typed: dict[str, Any] = field(compare=False)  # the names of masks and boxes as the log gives them

    def record(self, output: Path) -> Path:
        return _record(output, self.out_dir)

    @property
    def scratch(self) -> Path:
        """Holds a folder for each attempt."""
        return self.record(self.outputs[0]).with_suffix(".partial")

    @property
    def findings(self) -> Path:
        return self.out_dir / RECORDS / f"{digest(self.name)}{SUFFIX}"

    @property
    def stills(self) -> Path:
        """Where the index's pictures go, unless there are clips."""
        return self.out_dir / "stills"

    @property
    def size(self) -> int:
        return (_state(self.source) or [0])[0]

    def has_findings(self) -> bool:
        found = Findings.load(self.findings)
        if found is None or found.recipe != self.whole_recipe:
            return False
        return self.settings.keep is not None or all((self.out_dir / name).exists() for name in found.files())

    def clear_leftovers(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def earlier(self, output: Path) -> Outcome | None:
        """How it went, if this output is there and was made from this input with these settings."""
        try:
            recipe, size, *outcome = json.loads(self.record(output).read_bytes())
            return Outcome(*outcome) if (recipe, size) == (self.recipe, output.stat().st_size) else None
        except (OSError, ValueError, TypeError):
            return None


def is_output(file: Path, out_dir: Path) -> bool:
    """Whether an earlier run wrote it."""
    file = file.resolve()
    return file.is_relative_to(out_dir) and _record(file, out_dir).exists()


def _distinct(wishes: dict[Path, Path]) -> dict[Path, Path]:
    """A name without a suffix for each file. Those that clash get their folders, then their suffixes, then numbers."""
    names = {file: wish.with_suffix("") for file, wish in wishes.items()}
    for remedy in ("folders", "suffixes", "numbers"):
        groups = defaultdict(list)
        for file, name in names.items():
            groups[str(name).casefold()].append(file)  # some file systems ignore case
        for files in (files for files in groups.values() if len(files) > 1):
            common = os.path.commonpath([file.absolute().parent.resolve() for file in files])
            for number, file in enumerate(files, 1):
                place = file.absolute().parent.resolve().relative_to(common) / file.stem
                ending = file.suffix if remedy == "suffixes" else f"-{number}"
                names[file] = place if remedy == "folders" else Path(f"{names[file]}{ending}")
    return names


def _portable(settings: Settings) -> tuple[Settings, list[Any]]:
    """The settings with absolute paths, and what is in each file that they name."""
    changes: dict[str, Any] = {}
    files: set[Path] = set()
    for key, texts in settings.given("watch", "ignore", *STAGES).items():
        changes[key] = [str(Path(text).absolute()) if names_file(key, text) else text for text in texts]
        files.update(path for text in texts for path in (stage_files(text) if key in STAGES else [Path(text)]))
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(files) if os.path.isfile(path)]  # noqa: PTH113 - a polygon can be too long a name
    changes["detections"] = settings.detections and settings.detections.absolute()
    changes |= {key: folder.resolve() for key, folder in settings.given("clips", "tables").items()}
    changes["notify"] = settings.notify and list(map(looked_up, settings.notify))
    return replace(settings, **changes), contents


def plan(
    files: list[tuple[Path, Path]], out_dir: Path, suffixes: list[str], settings: Settings, taken: set[Path]
) -> tuple[list[Task], dict[Task, Outcome]]:
    """The tasks to run, largest first so that no core idles at the end; and those that were finished before."""
    suffixes = list(dict.fromkeys(f".{suffix.lstrip('.').lower()}" for text in suffixes for suffix in text.split(",")))
    build_sinks(replace(settings, output=[Path(f"--write {suffix}") for suffix in suffixes]))
    check_settings(settings)
    typed, given = settings.given("watch", "ignore"), settings
    out_dir, (settings, states) = out_dir.resolve(), _portable(settings)
    unique = {file.resolve(): (file, name) for file, name in reversed(files)}
    every = {key: value for key, value in asdict(settings).items() if value is not None and key not in IDLE}
    options = {key: value for key, value in every.items() if not key.startswith(LATER)}
    tasks, finished, reserved = [], {}, {str(path).casefold() for path in taken}
    for file, name in _distinct(dict(reversed(unique.values()))).items():
        if any(str(out_dir / f"{name}{suffix}").casefold() in reserved for suffix in suffixes):
            name = Path(f"{name}{file.suffix or '-1'}")
        outputs = tuple(out_dir / f"{name}{suffix}" for suffix in suffixes)
        boxes = detections_for(file, given)
        recipe = digest([file.resolve(), _state(file), options, states, *([_state(boxes)] if boxes else [])])
        shown = typed | ({"detections": str(boxes)} if boxes else {})
        task = Task(
            file.absolute(), str(file), outputs, out_dir, name, recipe, digest([recipe, every]), settings, shown
        )
        earlier = [task.earlier(output) for output in outputs]
        for output, outcome in zip(outputs, earlier, strict=True):
            if output.resolve() in unique:
                raise OutputError(f"{output}: that is an input, which is never overwritten")
            if outcome is None and output.exists() and not settings.overwrite:
                raise OutputError(f"{output}: it was made from other input or settings (--overwrite replaces it)")
        if all(earlier) and earlier[0] and task.has_findings():
            finished[task] = earlier[0]
        else:
            tasks.append(task)
    try:
        (out_dir / RECORDS).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{out_dir}: {error.strerror}") from None
    return sorted(tasks, key=lambda task: task.size, reverse=True), finished
