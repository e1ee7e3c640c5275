"""Tells the files of a harness from others, by their names and first bytes."""

from collections.abc import Sequence

from evalframe.sources import stores
from evalframe.sources.faults import reading
from evalframe.sources.harnesses import inspect_ai, lm_eval
from evalframe.sources.paths import LogFile

_LOOKED_AT = 5


def are_runs(files: Sequence[LogFile]) -> bool:
    """Whether some files are a harness's logs. Of many that are JSON, only the first few are opened."""
    documents = [file for file in files if file.path.endswith(".json")][:_LOOKED_AT]
    return any(
        map(is_run, [*(file for file in files if file.path.endswith((".eval", ".jsonl"))), *documents])
    )


def is_run(file: LogFile) -> bool:
    """Whether a file is the log of a run."""
    if file.name.endswith(".eval") or lm_eval.SAMPLES.fullmatch(file.name):
        return True
    if not (file.name.endswith(".json") and file.size):
        return False
    with reading(file.path):
        return bool(inspect_ai.JSON_START.match(stores.bytes_at(file.path, 0, min(file.size, 200))))


def is_companion(file: LogFile) -> bool:
    """Whether a file is named like a summary or an index that a harness writes beside its logs."""
    return file.name in inspect_ai.COMPANIONS or bool(lm_eval.RESULTS.fullmatch(file.name))
