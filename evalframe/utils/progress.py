"""Work that keeps a person waiting shows a progress bar on standard error."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY_SECONDS = 1.0


def _is_enabled() -> bool:
    if setting := os.environ.get("EVALFRAME_PROGRESS"):
        return setting != "0"
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that reports steps done. Quick work shows nothing and loads nothing."""
    if not _is_enabled():
        yield lambda steps: None
        return

    done = 0.0
    finished = threading.Event()

    def advance(steps: float) -> None:
        nonlocal done
        done += steps

    def draw() -> None:
        if finished.wait(DELAY_SECONDS):
            return
        from rich import console, progress

        screen = console.Console(stderr=True)
        columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
        with progress.Progress(
            *columns, console=screen, transient=screen.is_terminal, redirect_stdout=False
        ) as bar:
            row = bar.add_task(description, total=total)
            while not finished.wait(0.1):
                bar.update(row, completed=done)
            bar.update(row, completed=done)

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    with ExitStack() as stack:
        stack.callback(painter.join)
        stack.callback(finished.set)
        yield advance
