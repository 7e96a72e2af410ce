"""Where attempts run. Both kinds of pool are standard executors."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from importlib import import_module
from multiprocessing.connection import wait
from typing import Any

from isoline.pipeline import InputError
from isoline.pipeline.secrets import masked

CONNECT_SECONDS = 10


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    import_module("isoline.cli").tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel])
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Lanes(ThreadPoolExecutor):
    """Processes that each have a pool of their own, since one death breaks a whole ProcessPoolExecutor."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._lanes: dict[int, ProcessPoolExecutor] = {}

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> "Future[Any]":
        return super().submit(self._run, function, *args, **options)

    def _run(self, function: Callable[..., Any], *args: Any) -> Any:
        lane = threading.get_ident()
        if lane not in self._lanes:
            self._lanes[lane] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)
        try:
            return self._lanes[lane].submit(function, *args).result()
        except BrokenProcessPool:
            self._lanes.pop(lane).shutdown()
            raise

    def stop(self) -> None:
        """Work in progress is only ever in scratch folders, so it can be dropped at once."""
        self.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.kill()
        self.shutdown()
        for lane in self._lanes.values():
            lane.shutdown()


@contextmanager
def executor(jobs: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """A pool, and how many attempts it runs at once."""
    if scheduler is None:
        lanes = _Lanes(jobs)
        try:
            yield lanes, jobs
        finally:
            lanes.stop()
        return
    try:
        client = import_module("distributed").Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError("--scheduler needs the dask extra: pip install '.[dask]' in isoline's folder") from None
    except (OSError, ValueError):
        raise InputError(
            f"{masked(scheduler) if '://' in scheduler else scheduler}: no Dask scheduler answers there"
        ) from None
    with client:
        yield client.get_executor(pure=False), sum(client.nthreads().values())
