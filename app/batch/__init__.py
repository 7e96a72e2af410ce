"""`isoline batch`: a file is the unit of work, unless cores would idle."""

import os
import signal
from pathlib import Path

from isoline.batch.joined import INDEX, Joined
from isoline.batch.plan import Outcome, Task, plan
from isoline.batch.pools import executor
from isoline.batch.schedule import outcomes_of
from isoline.batch.search import Search
from isoline.pipeline.errors import require
from isoline.settings import Settings
from isoline.terminal import progress_bar, say


def _report(outcomes: dict[Task, Outcome], skipped: int) -> None:
    bad = sorted((task.shown, *outcome) for task, outcome in outcomes.items() if outcome.status != "done")
    if bad:
        width = max(len(source) for source, _, _ in bad)
        say(*(f"{status:8} {source:{width}}  {note.removeprefix(f'{source}: ')}" for source, status, note in bad))
    counts = [
        sum(outcome.status == status for outcome in outcomes.values()) for status in ("done", "damaged", "failed")
    ]
    say("{} done, {} damaged, {} failed".format(*counts) + f"; {skipped} finished before" * bool(skipped))


def run_batch(
    inputs: list[str],
    settings: Settings,
    out_dir: Path | None,
    write: list[str] | None,
    jobs: int | None,
    scheduler: str | None,
) -> int:
    """Returns the exit status."""
    require(out_dir is not None, "batch needs --out-dir")
    require(jobs is None or scheduler is None, "give --jobs or --scheduler, not both")
    require(jobs is None or 1 <= jobs <= 1024, f"jobs is from 1 to 1024, not {jobs}")
    assert out_dir
    found = Search(out_dir.resolve(), settings.clips)
    files = [file for text in inputs for file in found.files(text)]
    if found.passed_over:
        say(found.report())
    require(bool(files), f"{', '.join(inputs)}: no videos there")
    joined = Joined(out_dir, settings)
    joined.check()
    tasks, outcomes = plan(files, out_dir, write or ["jsonl"], settings, joined.paths)
    skipped = len(outcomes)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if tasks:
        with executor(jobs or os.cpu_count() or 1, scheduler) as (pool, cores), progress_bar() as progress:
            bar = progress.add_task("batch", total=len(tasks), note="", visible=not settings.quiet)
            for number, (task, outcome) in enumerate(outcomes_of(tasks, pool, cores, scheduler is None), 1):
                outcomes[task] = outcome
                progress.update(bar, completed=number, note=f"{number} of {len(tasks)} files")
    for task in outcomes:
        task.clear_leftovers()
    failed = ((task.shown, outcome.note) for task, outcome in outcomes.items() if outcome.status == "failed")
    episodes = joined.write(sorted((name, note.removeprefix(f"{name}: ")) for name, note in failed))
    if not settings.quiet:
        say(f"{episodes} episode(s) in {out_dir / INDEX}")
    _report(outcomes, skipped)
    return 3 * any(outcome.status != "done" for outcome in outcomes.values())
