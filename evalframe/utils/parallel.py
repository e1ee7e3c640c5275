"""NumPy work is spread over threads here, and a forked process in which Polars would hang is refused."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from evalframe.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
U = TypeVar("U")
_MOST_THREADS = 8
_PROBE_SECONDS = 5
_IMPORTED_IN = os.getpid()
_IDLE_POOLS: list["ThreadPoolExecutor"] = []
"""New threads would each get a heap of their own, and leave it full. A pool serves one map at a time, so that
one map may wait for another."""


def check_not_forked() -> None:
    """Refuse to work in a process that was forked after Polars started its threads, where it would hang."""
    processes = sys.modules.get("multiprocessing")
    may_be_forked = os.getpid() != _IMPORTED_IN or (processes and processes.parent_process())
    if may_be_forked and not _polars_answers(os.getpid()):
        raise UsageError(
            "This process was forked from one that had used Polars, whose threads do not survive a fork. "
            'Start workers with multiprocessing.get_context("spawn"), or use threads.'
        )


@cache
def _polars_answers(process: int) -> bool:
    """Polars cannot be asked whether its threads live, so a tiny query is given ample time."""
    query = pl.LazyFrame({"process": [process, 0]}).group_by("process").len().sort("process")
    probe = threading.Thread(target=query.collect, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return not probe.is_alive()


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map `work` over `items` in order, on as many threads as Polars has, taking items only as needed."""
    rest, threads = iter(items), min(pl.thread_pool_size(), _MOST_THREADS)
    first = list(islice(rest, min(threads, 2)))
    items, is_alone = chain(iter(first), rest), len(first) < 2
    del first
    if is_alone:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor, wait

    try:
        pool = _IDLE_POOLS.pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads)
    waiting = deque[Future[U]]()
    try:
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        wait(waiting)
        _IDLE_POOLS.append(pool)
