"""Plants small faults one at a time, and prints those that no test notices: python -m scripts.mutate

The tests first run once, to learn which of them reach each line; remove build/mutation to learn that anew. A
fault is planted as its module is imported, so no file changes. It then meets the tests that reach its line,
the likeliest first, for so many seconds.
"""

import argparse
import ast
import copy
import importlib.machinery
import multiprocessing
import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import coverage
import pytest
from rich.progress import track

FOLDER = Path("build/mutation")
TARGETS = [
    "evalframe/stats/**/*.py",
    "evalframe/decisions/*.py",
    *(
        f"evalframe/jobs/{name}.py"
        for name in ("gates", "judge", "completeness", "outages", "freshness", "omissions")
    ),
    "evalframe/reporting/sections/*.py",
]
_SWAPS = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult},
    **{
        ast.Lt: ast.GtE,
        ast.LtE: ast.Gt,
        ast.Gt: ast.LtE,
        ast.GtE: ast.Lt,
        ast.Eq: ast.NotEq,
        ast.NotEq: ast.Eq,
    },
    **{ast.And: ast.Or, ast.Or: ast.And},
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_PRELOADED = ["pytest", "hypothesis", "boto3", "polars", "scipy.stats", "sklearn.metrics", "statsmodels.api"]


class Mutant(NamedTuple):
    path: Path
    place: int
    """Among the nodes of `ast.walk`."""
    line: int
    change: str


def _faulty(node: ast.AST) -> ast.AST | None:
    other = copy.copy(node)
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in _SWAPS:
            other.op = _SWAPS[type(op)]()
        case ast.Compare(ops=[op, *rest]) if type(op) in _SWAPS:
            other.ops = [_SWAPS[type(op)](), *rest]
        case ast.UnaryOp(op=ast.Not() | ast.USub(), operand=operand):
            return operand
        # To double a tolerance would show nothing.
        case ast.Constant(value=int() | float() as value) if (
            not isinstance(value, bool) and abs(value) > 1e-6
        ):
            other.value = 2 * value
        case ast.Name(id=name) if name in _OPPOSITES:
            other.id = _OPPOSITES[name]
        case _:
            return None
    return other


def mutants(path: Path) -> Iterator[Mutant]:
    for place, node in enumerate(ast.walk(ast.parse(path.read_text(encoding="utf-8")))):
        if faulty := _faulty(node):
            yield Mutant(path, place, node.lineno, f"{ast.unparse(node)}  ->  {ast.unparse(faulty)}")


def _run(mutant: Mutant | None, tests: list[str], failed: "multiprocessing.SimpleQueue[str]") -> None:
    """In a process of its own."""
    plain = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> object:
        if not mutant or Path(loader.path) != mutant.path.resolve():
            return plain(loader, name)
        tree = ast.parse(mutant.path.read_text(encoding="utf-8"))
        node = list(ast.walk(tree))[mutant.place]
        faulty = _faulty(node)
        node.__class__, node.__dict__ = type(faulty), vars(faulty)
        return compile(tree, loader.path, "exec")

    class Watcher:
        def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
            if report.failed:
                failed.put(report.nodeid)
                os._exit(1)

    importlib.machinery.SourceFileLoader.get_code = get_code
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    os._exit(pytest.main(["--assert=plain", "--tb=no", "-p", "no:cacheprovider", *tests], [Watcher()]))


class Suite:
    """Which tests reach each line, how long they take, and which have caught a fault in each file."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._catches = seconds, Counter[tuple[Path, str]]()
        self._lines = coverage.CoverageData(str(FOLDER / "coverage"))
        if not (times := FOLDER / "times.xml").exists():
            flags = ["-q", "-n", "auto", "--cov=evalframe", "--cov-context=test", "--cov-report="]
            command = [sys.executable, "-m", "pytest", *flags, f"--junitxml={times}"]
            subprocess.run(command, env=os.environ | {"COVERAGE_FILE": str(FOLDER / "coverage")}, check=False)
        self._lines.read()
        self._times = {
            f"{each.get('classname').replace('.', '/')}.py::{each.get('name')}": float(each.get("time"))
            for each in ElementTree.parse(times).iter("testcase")
            if not len(each)  # It neither failed nor was skipped.
        }
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(_PRELOADED)

    def reaching(self, path: Path) -> dict[int, list[str]]:
        """The tests of each line. One that runs only on import has those of its whole file."""
        found = {
            line: {name.rpartition("|")[0] for name in names} & self._times.keys()
            for line, names in self._lines.contexts_by_lineno(str(path.resolve())).items()
        }
        every = set().union(*found.values())
        return defaultdict(lambda: every, {line: tests for line, tests in found.items() if tests})

    def notices(self, mutant: Mutant, tests: set[str]) -> bool:
        def promise(test: str) -> tuple[bool, float]:
            is_near = mutant.path.parts[1] in test or mutant.path.stem in test
            return not (is_near or self._catches[mutant.path, test]), self._times[test] / (
                1 + self._catches[mutant.path, test]
            )

        chosen, spent = [], 0.0
        for test in sorted(sorted(tests), key=promise):
            if spent < self._seconds:
                chosen.append(test)
                spent += self._times[test]
        has_failed, catcher = self._outcome(mutant, chosen)
        if catcher:
            if (
                not any(test == catcher for _, test in list(self._catches))
                and self._outcome(None, [catcher])[0]
            ):
                raise RuntimeError(f"{catcher} fails with no fault planted.")
            self._catches[mutant.path, catcher] += 1
        return has_failed

    def _outcome(self, mutant: Mutant | None, tests: list[str]) -> tuple[bool, str | None]:
        """Whether they fail, and which one does: none, if an import breaks or they hang."""
        failed = self._processes.SimpleQueue()
        process = self._processes.Process(target=_run, args=(mutant, tests, failed))
        process.start()
        process.join(30 + 3 * sum(map(self._times.get, tests)))
        process.kill()
        return process.exitcode != 0, None if failed.empty() else failed.get()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=TARGETS)
    parser.add_argument("--sample", type=int, help="Try only so many faults.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=120, help="Of tests, for each fault.")
    given = parser.parse_args()
    suite, paths = Suite(given.seconds), [path for each in given.files for path in sorted(Path().glob(each))]
    reaching = {path: suite.reaching(path) for path in paths}
    every = [each for path in paths for each in mutants(path)]
    tried = random.Random(given.seed).sample(every, min(given.sample or len(every), len(every)))
    survivors = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        noticed = pool.map(lambda each: suite.notices(each, reaching[each.path][each.line]), tried)
        for each, is_noticed in track(zip(tried, noticed, strict=True), "Planting", len(tried)):
            survivors += not is_noticed
            if not is_noticed:
                print(f"{each.path}:{each.line}  {each.change}", flush=True)
    print(f"{survivors} of {len(tried)} faults survived, of {len(every)} that could be planted.")


if __name__ == "__main__":
    main()
