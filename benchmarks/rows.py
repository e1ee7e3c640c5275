"""A measurement and its target, as a row of the table."""

from benchmarks.harness import Measured

NAMES = {
    "bare_count": "the bare count",
    "duckdb": "DuckDB's counts",
    "polars_ds": "polars-ds",
    "pycm": "PyCM",
    "scikit_learn": "scikit-learn",
}
Row = tuple[str, ...]


def _time(seconds: float) -> str:
    return (
        f"{seconds * 1000:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:,.1f} s"
        if seconds < 100
        else f"{seconds:,.0f} s"
    )


def _target(text: str, met: bool) -> str:
    return text + ("" if met else " **missed**")


def against(
    work: str, ours: Measured, rival: str, theirs: Measured, at_most: float = 0, faster: float = 0
) -> Row:
    ratio = ours.seconds / theirs.seconds
    result = f"{1 / ratio:,.1f}x faster" if faster or (ratio < 0.4 and not at_most) else f"{ratio:.2f}x"
    target = _target(f"at most {at_most:.3g}x", ratio <= at_most) if at_most else ""
    target = _target(f"{faster:,g}x faster", 1 / ratio >= faster) if faster else target
    return work, _time(ours.seconds), f"{NAMES.get(rival, rival)}, {_time(theirs.seconds)}", result, target


def floor(least: Measured, theirs: Measured) -> Row:
    return "", "", f"its lower bound, {_time(least.seconds)}", f"{least.seconds / theirs.seconds:.2f}x", ""


def memory(work: str, ours: Measured, at_most: float, whole: bool = True) -> Row:
    used = ours.peak if whole else ours.added
    result = f"{used:,.0f} MiB {'at the peak' if whole else 'added'}"
    return work, _time(ours.seconds), "", result, _target(f"at most {at_most:,.0f} MiB", used <= at_most)


def flat(work: str, larger: Measured, rival: str, smaller: Measured) -> Row:
    target = _target("flat", larger.added <= 1.25 * smaller.added)
    return (
        work,
        _time(larger.seconds),
        f"{rival}, {smaller.added:.0f} MiB",
        f"{larger.added:.0f} MiB added",
        target,
    )
