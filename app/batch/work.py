"""One attempt at one file, in a worker."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from isoline.batch.findings import Findings
from isoline.batch.parts import Tracked, rejoined
from isoline.batch.plan import Outcome, Task
from isoline.jobs import build_pipeline, build_sinks, styling
from isoline.pipeline import Chain, Frame, IsolineError, Sink, Stream
from isoline.pipeline.episodes import Episode, Turns
from isoline.running import faults
from isoline.sinks.clip_folder import ledger_of
from isoline.sinks.clips import Clips, Saved
from isoline.sinks.episode_table import episode_row
from isoline.watching import clip_options


class _Finder(Sink):
    """Gathers a file's findings."""

    def __init__(self, task: Task) -> None:
        self.task, self.episodes, self.saved = task, list[Episode | None](), list[Saved]()
        self._turns, self._time = Turns(), 0.0
        # Clips are written in place. While this is there, those that are found are an attempt's that did not finish.
        self._begun = task.findings.with_suffix(".begun")

    def clips(self) -> Clips:
        task, earlier = self.task, Findings.load(self.task.findings)
        ours = (self._begun.exists() and self._begun.read_text() == task.whole_recipe) or (
            earlier is not None and earlier.recipe == task.whole_recipe
        )
        folder = (task.settings.clips or task.stills) / task.name.parent
        folder.parent.mkdir(parents=True, exist_ok=True)
        options = clip_options(task.settings) | styling(task.settings)
        options["overwrite"] = ours or task.settings.overwrite or not task.settings.clips
        return Clips(
            folder, name=task.name.name, video=bool(task.settings.clips), on_saved=self.saved.append, **options
        )

    def commit(self) -> None:
        task = self.task
        self._begun.write_text(task.whole_recipe)
        task.findings.unlink(missing_ok=True)
        if task.settings.clips and task.settings.clips.resolve() != task.stills:
            for still in ledger_of(task.stills / task.name.parent, task.name.name).own():  # perhaps not redacted
                still.unlink()

    def write(self, frame: Frame) -> None:
        self._time = frame.time
        if ended := self._turns.at(frame)[0]:
            self.episodes.append(ended)

    def _from_out_dir(self, path: Path) -> str:
        try:
            return Path(os.path.relpath(path.resolve(), self.task.out_dir)).as_posix()
        except ValueError:  # it is on another drive
            return str(path)

    def save(self, stream: Stream, fault: str) -> None:
        task, named = self.task, self._from_out_dir
        episodes = filter(None, [*self.episodes, self._turns.end()])
        rows: dict[int, dict[str, Any]] = {
            one.number: episode_row(one, stream) | {"clips": [], "stills": []} for one in episodes
        }
        for number, clip, still in self.saved:
            rows[number]["clips"] += [named(clip)] if clip else []
            rows[number]["stills"] += [named(still)] if still else []
        source, outputs = None if stream.redacted else named(task.source), list(map(named, task.outputs))
        seconds = self._time + 1 / float(stream.rate)
        found = Findings(task.whole_recipe, task.shown, source, outputs, seconds, stream.start, fault, [*rows.values()])
        found.save(task.findings)
        self._begun.unlink()


def attempt(task: Task, parts: Sequence[Tracked] = ()) -> Outcome:
    """Outputs are written aside and renamed when whole, so one that exists is finished."""
    try:
        task.scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=task.scratch) as folder:
            drafts, tables = [Path(folder, output.name) for output in task.outputs], Path(folder, "tables")
            settings = replace(
                task.settings, output=drafts, clips=None, keep=None, tables=task.settings.tables and tables
            )
            pipeline, finder = build_pipeline(task.source, settings) | Chain(settings=task.typed), _Finder(task)
            pipeline = rejoined(pipeline, parts) if parts else pipeline
            stream = pipeline.run(*build_sinks(settings), finder.clips(), finder, stream=Stream(task.shown))
            outcome = Outcome("done") if stream.intact else Outcome("damaged", faults(stream))
            for draft, output in zip(drafts, task.outputs, strict=True):
                task.record(output).write_text(json.dumps([task.recipe, draft.stat().st_size, *outcome]))
                output.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(output)
            shutil.rmtree(kept := task.findings.with_suffix(".tables"), ignore_errors=True)
            if settings.tables:
                tables.rename(kept)
            finder.save(stream, outcome.note)
    except (IsolineError, OSError) as error:
        return Outcome("failed", str(error))
    except SystemExit as error:
        return Outcome("failed", f"a stage called sys.exit({error.code!r})")
    return outcome
