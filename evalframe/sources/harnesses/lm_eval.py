"""Reads the files that lm-evaluation-harness writes with --log_samples."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from evalframe.errors import InputError
from evalframe.sources import paths, stores
from evalframe.sources.harnesses.run import Grade, Run
from evalframe.sources.paths import LogFile

_TIME = r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?"
SAMPLES = re.compile(rf"samples_(.+)_({_TIME})\.jsonl")
RESULTS = re.compile(rf".+_({_TIME})\.json")
"""The name of a run's summary, which starts with `results` unless --output_path gave it another."""
DETAILS = ("doc", "target", "filtered_resps")


def read(file: LogFile, details: Collection[str]) -> Run:
    """Read one task's samples. A score is named for its metric and, unless that is none, its filter."""
    named = SAMPLES.fullmatch(file.name)
    assert named
    task, summary, scores = named[1], _summary(file, named[2]), defaultdict[str, list[Grade]](list)
    questions = {}
    for line in filter(bytes.strip, stores.lines_of(file.path)):
        row = json.loads(line)
        if not {"doc_id", "filter", "metrics"} <= row.keys():
            raise InputError(
                f"{file.path} does not list its metrics, as files of lm-evaluation-harness before 0.4.6 do "
                "not. Rename it to read it as JSON Lines, and name its columns."
            )
        questions[str(row["doc_id"])] = row.get("doc_hash", "")
        kept = {name: row.get(name) for name in details if name in DETAILS}
        for metric in row["metrics"]:
            name = f"{metric},{row['filter']}".removesuffix(",none")
            scores[name].append(Grade(str(row["doc_id"]), 1, row[metric], kept))
    expected = summary.get("n-samples", {}).get(task, {}).get("effective", 1)
    is_finished = max(map(len, scores.values()), default=0) >= expected
    # The harness names a model's folder for it, with __ for a slash.
    folder = re.split(r"[/\\]", file.folder.rstrip("/\\"))[-1].replace("__", "/")
    model = summary.get("model_name") or folder or "model"
    return Run(file, model + _revision(summary), task, dict(scores), is_finished, questions)


def _revision(summary: dict[str, Any]) -> str:
    """The harness gives all the checkpoints of a model one name."""
    given = summary.get("config", {}).get("model_args") or {}
    arguments = given if isinstance(given, dict) else dict(re.findall(r"(\w+)=([^,]*)", given))
    return "" if arguments.get("revision") in (None, "main") else f"@{arguments['revision']}"


def _summary(file: LogFile, time: str) -> dict[str, Any]:
    """Read the results that were written with a file of samples, if they are still beside it."""
    with suppress(paths.NoFilesError):
        for each in paths.expand([f"{file.folder}*_{time}.json"]):
            return dict(json.loads(b"".join(stores.lines_of(each.path))))
    return {}
