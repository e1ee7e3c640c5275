"""Each of evalframe's own contenders beside itself at an earlier commit, to show what has become slower."""

import compileall
import inspect
import math
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import data, harness
from benchmarks.harness import Measured, Prepared
from benchmarks.rows import against

_AT_MOST = 1.1


def _source(commit: str) -> Path:
    if not (folder := data.FOLDER / f"source-{commit}").exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parent.parent)
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        compileall.compile_dir(folder / "evalframe", quiet=1)
    return folder


def _from(source: Path, prepare: Callable[[], Prepared]) -> Prepared:
    for name in [name for name in sys.modules if name.partition(".")[0] == "evalframe"]:
        del sys.modules[name]
    sys.path.insert(0, str(source))
    # A subprocess imports from its working folder.
    os.chdir(source)
    return prepare()


def race(commit: str, contenders: dict[str, partial[Prepared]], agree: bool = True) -> dict[str, Measured]:
    """Prints a row for each contender that calls evalframe. The rivals are not run."""
    for name, prepare in contenders.items():
        if name == "evalframe" or "from evalframe import" in inspect.getsource(prepare.func):
            both = harness.race({"now": prepare, commit: partial(_from, _source(commit), prepare)}, agree)
            given = [*(getattr(each, "name", each) for each in prepare.args), *prepare.keywords.items()]
            work = f"{prepare.func.__module__.rpartition('.')[2]}.{prepare.func.__name__} {given}"
            print(f"| {' | '.join(against(work, both['now'], commit, both[commit], _AT_MOST))} |", flush=True)
    return {name: Measured(math.nan, math.nan, math.nan) for name in contenders}
