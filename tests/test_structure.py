"""Rules of the design that import-linter cannot see."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import evalframe

PACKAGE = Path(evalframe.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


@pytest.mark.parametrize(
    ("question", "owners"),
    [
        (r"\.multilabel\b(?!\.)", ("counts/", "tasks/encode.py")),
        (r"isinstance\([\w.]*task\b|task\.name (==|!=|in \()", ("tasks/task.py",)),
        (
            r"settings\.(weight|cluster|buckets|prevalence)\b",
            ("counts/", "tasks/", "diagnostics/", "jobs/retention"),
        ),
        (
            r"\.statistic\b(?! import)|(metric|measure|by|each)\.name (==|!=) \"",
            ("stats/statistics/", "metrics/measures.py"),
        ),
    ],
)
def test_only_its_owner_asks_which_kind_a_log_or_a_metric_is(question, owners):
    asking = {name for name, text in SOURCES.items() if re.search(question, text)}
    assert asking
    assert {name for name in asking if not name.startswith(owners)} == set()


def test_one_name_is_one_type():
    homes = defaultdict(list)
    for name, text in SOURCES.items():
        for node in ast.parse(text).body:
            assigned = [each.id for each in getattr(node, "targets", ()) if isinstance(each, ast.Name)]
            for own in [node.name] if isinstance(node, ast.ClassDef) else assigned:
                if re.fullmatch(r"([A-Z][a-z]+)+", own):
                    homes[own].append(name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
