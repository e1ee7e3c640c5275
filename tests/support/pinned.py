"""Compares output with its copy in `tests/pinned`. After a change that is meant, run with REPIN=1."""

import math
import os
import re
from itertools import zip_longest
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "pinned"
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)")


def assert_pinned(name, lines, tolerance=0):
    """Numbers may differ by a relative `tolerance`."""
    path, lines = FOLDER / f"{name}.txt", "\n".join(lines).splitlines()
    if os.environ.get("REPIN"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([*lines, ""]), encoding="utf-8")
    pairs = zip_longest(path.read_text(encoding="utf-8").splitlines(), lines, fillvalue="")
    changes = [f"- {old}\n+ {new}" for old, new in pairs if not _is_same(old, new, tolerance)]
    assert not changes, "\n".join([f"{path} differs in {len(changes)} lines:", *changes[:5]])


def _is_same(old, new, tolerance):
    if old == new or not tolerance:
        return old == new
    old, new = _NUMBER.split(old), _NUMBER.split(new)
    numbers = zip(map(float, old[1::2]), map(float, new[1::2]), strict=True)
    return old[::2] == new[::2] and all(math.isclose(*each, rel_tol=tolerance) for each in numbers)
