"""Reads Inspect's logs, in its .eval archives and as JSON."""

import io
import json
import re
import string
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from evalframe.errors import InputError
from evalframe.sources import limits, stores
from evalframe.sources.harnesses.run import Grade, Run
from evalframe.sources.paths import LogFile

JSON_START = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
COMPANIONS = ("logs.json", "listing.json", "eval-set.json")
"""The indexes that Inspect keeps beside its logs."""
DETAILS = ("input", "target", "answer", "metadata")
_SUMMARY_CHARS = 900
_VALUES = {"C": 1, "I": 0, "N": 0}
_WORDS = {"yes": 1, "true": 1, "no": 0, "false": 0}


def read(file: LogFile, details: Collection[str]) -> Run:
    """Read one log. A score is named for its scorer, then any key of its value, then any reducer but mean."""
    log = _of_archive(file) if file.name.endswith(".eval") else _of_json(file)
    spec, is_finished = log["eval"], log.get("status") == "success"
    # An answer that was tried again is logged again.
    samples = {(each["id"], each["epoch"]): each for each in log.get("samples") or ()}
    if is_finished and not samples:
        raise InputError(f"{file.path} has no samples. Run Inspect again, without --no-log-samples.")
    if is_graded_here := is_finished and _needs_grading(log):
        samples = {key: _matched(sample) for key, sample in samples.items()}
    scores: dict[str, dict[tuple[Any, int], Grade]] = defaultdict(dict)

    def add(scorer: str, reducer: str, key: tuple[Any, int], score: dict[str, Any]) -> None:
        known = samples.get(key, {}) | score | {"metadata": samples.get(key, {}).get("metadata")}
        kept = {name: known.get(name) for name in details if name in DETAILS}
        for part, value in _parts(score.get("value")):
            scores[f"{scorer}{part}{reducer}"][key] = Grade(str(key[0]), key[1], _as_number(value), kept)

    config = spec.get("config", {})
    reducers = (config.get("epochs_reducer") or []) * ((config.get("epochs") or 1) > 1)
    if not reducers or "mean" in reducers or not is_finished:
        for key, sample in samples.items():
            for scorer, score in (sample.get("scores") or {}).items():
                add(scorer, "", key, score)
    unscored = {name: samples.keys() - own.keys() for name, own in scores.items()}
    for reduction in log.get("reductions") or () if reducers else ():
        if (reducer := reduction.get("reducer") or reducers[0]) != "mean":
            for score in reduction["samples"]:
                add(reduction["scorer"], f"/{reducer}", (score["sample_id"], 1), score)
    grades = {
        name: [*own.values(), *(Grade(str(id), epoch, None, {}) for id, epoch in unscored.get(name, ()))]
        for name, own in scores.items()
    }
    task = spec.get("task_display_name") or spec["task"].rpartition("/")[2]
    attempt = (spec["task_id"], spec["created"]) if spec.get("task_id") else None
    questions = {str(id): _question(sample["input"]) for (id, _), sample in samples.items()}
    arguments = spec.get("task_args") or {}
    return Run(file, spec["model"], task, grades, is_finished, questions, arguments, attempt, is_graded_here)


def _question(given: Any) -> str:
    """Reduce an input to what an archive's summary keeps of it: the start of each message."""
    texts = [given] if isinstance(given, str) else [_text_of(each["content"]) for each in given]
    return "\n".join(" ".join(each.split())[:_SUMMARY_CHARS] for each in texts)


def _text_of(content: Any) -> str:
    return (
        content
        if isinstance(content, str)
        else "\n".join(each["text"] for each in content if each["type"] == "text")
    )


def _needs_grading(log: dict[str, Any]) -> bool:
    """Whether a run was left unscored, and its one scorer is the plain `match`, which needs no model."""
    scorers = [(each["name"], each.get("options") or None) for each in log["eval"].get("scorers") or ()]
    return scorers == [("match", None)] and not any(each.get("scores") for each in log.get("samples") or ())


def _matched(sample: dict[str, Any]) -> dict[str, Any]:
    """Score a sample as `match` does: its answer ends with a target, whatever their case and outer marks."""
    if sample.get("error"):
        return sample
    output, target = sample.get("output", {}), sample["target"]
    content = (
        output.get("completion")
        or [*(each["message"]["content"] for each in output.get("choices", ())), ""][0]
    )
    answer = _text_of(content)
    bare, *targets = (
        each.strip().casefold().strip(string.whitespace + string.punctuation)
        for each in (answer, *([target] if isinstance(target, str) else target))
    )
    return sample | {"scores": {"match": {"value": bare.endswith(tuple(targets)), "answer": answer.strip()}}}


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    yield from ((f".{key}", own) for key, own in value.items()) if isinstance(value, dict) else [("", value)]


def _as_number(value: Any) -> Any:
    """Convert a value as Inspect's `value_to_float` does, in which NaN means unscored."""
    if not isinstance(value, str):
        return value if value == value else None
    with suppress(ValueError):
        return float(value)
    return _VALUES.get(value, _WORDS.get(value.lower(), value))


def _of_json(file: LogFile) -> dict[str, Any]:
    if file.size > limits.MAX_WHOLE_BYTES:
        raise InputError(
            f"{file.path} is over 1 GiB, the limit. Convert it with `inspect log convert --to eval`."
        )
    return dict(json.loads(b"".join(stores.lines_of(file.path))))


def _of_archive(file: LogFile) -> dict[str, Any]:
    """Read an archive's header and the summaries of its samples, which lack only the transcripts."""
    # Inspect compresses with Zstandard.
    zipfile = import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
    source = io.BytesIO(stores.bytes_at(file.path, 0, file.size)) if file.stored else file.path
    with zipfile.ZipFile(source) as archive:
        names = set(archive.namelist())

        def member(name: str) -> Any:
            limits.check_unpacked(archive.getinfo(name).file_size, 0, file.path)
            return json.loads(archive.read(name))

        # A run that was killed has only its journal.
        journal = sorted(
            (name for name in names if name.startswith("_journal/summaries/")),
            key=lambda name: (len(name), name),
        )
        summaries = ["summaries.json"] if "summaries.json" in names else journal
        log = {
            **member("header.json" if "header.json" in names else "_journal/start.json"),
            "samples": [sample for name in summaries for sample in member(name)],
            "reductions": member("reductions.json") if "reductions.json" in names else None,
        }
        if log.get("status") == "success" and _needs_grading(log):
            log["samples"] = [member(name) for name in sorted(names) if name.startswith("samples/")]
        return log
