"""Runs each contender in a process of its own, taking turns, so that noise falls on all alike."""

import math
import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Prepared = tuple[Callable[[], Any], Callable[[Any], float | None]]
"""The work to time, and how to reduce its result to a number, if any, on which contenders must agree."""
_SECONDS_EACH = 6
_TURN_SECONDS = 0.05
"""Quick work repeats within a turn, so that it is not timed only on the caches that a rival left."""
_TIMED_ONCE_SECONDS = 60
_MOST_ROUNDS = 41


@dataclass
class Measured:
    seconds: float
    """The median of the rounds."""
    peak: float
    """MiB resident at the peak of the first run, the interpreter and the input included."""
    added: float
    """MiB that the first run added at its peak, not counting mapped files."""


def _serve(prepare: Callable[[], Prepared], line: Connection) -> None:
    work, answer = prepare()
    line.send(None)
    while line.recv():
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        line.send((seconds, answer(result)))


def _memory(pid: int) -> tuple[float, float]:
    """Resident MiB: all, and without mapped files. Linux only."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024, int(status["RssAnon"].split()[0]) / 1024


def race(contenders: dict[str, Callable[[], Prepared]], agree: bool = True) -> dict[str, Measured]:
    context, lines, results, answers = multiprocessing.get_context("spawn"), {}, {}, {}
    for name, prepare in contenders.items():
        lines[name], theirs = context.Pipe()
        process = context.Process(target=_serve, args=(prepare, theirs), daemon=True)
        process.start()
        theirs.close()
        lines[name].recv()
        samples = [_memory(process.pid)]
        lines[name].send(True)
        while not lines[name].poll(0.005):
            samples.append(_memory(process.pid))
        seconds, answers[name] = lines[name].recv()
        peak, own = map(max, zip(*samples, strict=True))
        results[name] = Measured(seconds, peak, own - samples[0][1])
    given = [answer for answer in answers.values() if answer is not None]
    if agree and not math.isclose(min(given), max(given), abs_tol=1e-9):
        raise SystemExit(f"The answers differ: {answers}")

    times: dict[str, list[float]] = {
        name: [first.seconds] * 3 if first.seconds > _TIMED_ONCE_SECONDS else []
        for name, first in results.items()
    }
    for _ in range(_MOST_ROUNDS):
        for name, line in lines.items():
            turn = sum(times[name]) + _TURN_SECONDS
            while (len(times[name]) < 3 or sum(times[name]) < _SECONDS_EACH) and sum(times[name]) < turn:
                line.send(True)
                times[name].append(line.recv()[0])
    for name, line in lines.items():
        line.send(False)
        results[name].seconds = statistics.median(times[name])
    return results
