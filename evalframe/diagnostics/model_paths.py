"""Tells whether the paths of files say that each holds a model, and finds the path that names them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from os.path import commonprefix

from evalframe.errors import InputError
from evalframe.sources.paths import LogFile, expand

_NO_WORD = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|[0-9a-f]{16,}|\d+|(\.[a-z]\w*)+$")
"""This matches a unique name, a number or a suffix."""


def differ_in_a_word(one: LogFile, other: LogFile) -> bool:
    """Whether two paths differ in a word, as two models' do and numbered shards' or days' do not."""
    ours, theirs = (_NO_WORD.sub("", _with_fields(file)) for file in (one, other))
    return ours != theirs


def with_model_field(
    one: LogFile, other: LogFile, files: Sequence[LogFile], are_all_alike: bool
) -> str | None:
    """Find a path with `{model}` at the one step where two files differ, that matches just these files.

    A file's name may hold a fold as well as a model, so it is the model's only if all hold the same cases.
    """
    ours, theirs = (_with_fields(file).split("/") for file in (one, other))
    paths = {tuple(_with_fields(file).split("/")) for file in files}
    if {len(path) for path in paths} != {len(ours)}:
        return None
    differing = [at for at, step in enumerate(ours) if step != theirs[at]]
    if len(differing) != 1 or not (are_all_alike or differing[0] < len(ours) - 1):
        return None
    steps = []
    for at, names in enumerate(map(set, zip(*paths, strict=True))):
        suffix = re.search(r"(\.[a-z]\w*)*$", commonprefix([name[::-1] for name in names])[::-1])
        end = suffix[0] if suffix and at == len(ours) - 1 else ""
        steps.append("{model}" + end if at in differing else ours[at] if len(names) == 1 else "*" + end)
    path = "/".join(steps)
    with suppress(InputError):
        if {each.path for each in expand([path]) if not each.skipped} == {each.path for each in files}:
            return path
    return None


def _with_fields(file: LogFile) -> str:
    """Return a file's path, with `{field}` for each step that is one."""
    steps = file.path.split("/")
    for field, value in file.fields.items():
        for at in [at for at, step in enumerate(steps) if step == value][-1:]:
            steps[at] = f"{{{field}}}"
    return "/".join(steps)
