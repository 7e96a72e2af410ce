"""Handing files, and the parts of long ones, to a pool."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from isoline.batch.parts import shares, track_part
from isoline.batch.plan import Outcome, Task
from isoline.batch.work import attempt


def _outcome(future: "Future[Outcome]") -> Outcome:
    try:
        return future.result()
    except Exception as error:
        return Outcome("failed", f"its worker was lost ({type(error).__name__})")


def outcomes_of(tasks: list[Task], pool: Executor, cores: int, local: bool) -> Iterator[tuple[Task, Outcome]]:
    """As they finish."""
    split = shares(tasks, cores)
    if local and len(tasks) == 1 and not any(split.values()):  # a worker would only take time to start
        yield tasks[0], attempt(tasks[0])
        return
    parts = {task: [pool.submit(track_part, task, part) for part in own] for task, own in split.items() if own}
    attempts: dict[Future[Any], Task] = {pool.submit(attempt, task): task for task in tasks if task not in parts}
    while attempts or parts:
        pending = [future for futures in parts.values() for future in futures if not future.done()]
        for task in [task for task, futures in parts.items() if not set(futures) & set(pending)]:
            tracked = [None if future.exception() else future.result() for future in parts.pop(task)]
            # A part can fail where the whole would not, as when the file is shorter than it says.
            attempts[pool.submit(attempt, task, [one for one in tracked if one] * all(tracked))] = task
        for future in wait([*attempts, *pending], return_when=FIRST_COMPLETED).done:
            if future in attempts:
                yield attempts.pop(future), _outcome(future)
