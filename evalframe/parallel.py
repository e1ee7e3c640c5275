"""NumPy works on one core, so its pieces of work take a thread each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

import polars as pl

T = TypeVar("T")
U = TypeVar("U")
_MOST_THREADS = 8


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, on as many threads as Polars has. Items are taken only as threads come free."""
    rest, threads = iter(items), min(pl.thread_pool_size(), _MOST_THREADS)
    first = list(islice(rest, min(threads, 2)))
    items, is_alone = chain(iter(first), rest), len(first) < 2
    del first
    if is_alone:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        waiting = deque[Future[U]]()
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
