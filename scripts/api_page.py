"""Rewrites docs/api.md from the signatures and docstrings of the public names: python -m scripts.api_page"""

import ast
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, TypeVar, Union, get_args, get_origin

import typer

import evalframe
from evalframe.cli.commands import app
from evalframe.utils.signatures import descriptions_in

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
MARK = "<!-- Below this line, scripts/api_page.py writes the page. -->"
_WIDTH = 100
_SECTIONS = {"Args:": "argument", "Raises:": "error"}
_CONSTANTS = {"AUTO": evalframe.AUTO.__doc__, "__version__": "The release, as text."}


def _type(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " | ".join(map(_value, parts))
    if origin in (Union, UnionType) or isinstance(hint, TypeVar):
        return " | ".join(map(_type, parts or hint.__constraints__))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, parts))}]"
    if isinstance(hint, ForwardRef):
        return hint.__forward_arg__
    names = {NoneType: "None", ...: "...", type(evalframe.AUTO): "AUTO"}
    return names.get(hint) or getattr(hint, "__name__", str(hint))


def _value(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _signature(name: str, function: Callable[..., Any]) -> str:
    signature, parts = inspect.signature(function), []
    for each in (each for each in signature.parameters.values() if each.name != "self"):
        if each.kind is each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if each.default is each.empty else f" = {_value(each.default)}"
        parts.append(f"{each.name}: {_type(each.annotation)}{default}")
    result = _type(signature.return_annotation)
    if len(text := f"{name}({', '.join(parts)}) -> {result}") > _WIDTH:
        text = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f") -> {result}"])
    # The manual's tests run every `python` block, and a signature is no program.
    return f"```py\n{text}\n```"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _prose(thing: Any) -> Iterator[str]:
    for paragraph in filter(None, inspect.cleandoc(thing.__doc__ or "").split("\n\n")):
        if subject := _SECTIONS.get(paragraph.partition("\n")[0]):
            rows = [[f"`{name}`", text] for name, text in descriptions_in(paragraph).items()]
            yield _table([subject, "meaning"], rows)
        else:
            yield f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph


def _fields(owner: type) -> str:
    """Python keeps no docstring of a field, so those come from the source."""
    body = ast.parse(inspect.getsource(owner)).body[0].body
    notes = {
        field.target.id: after.value.value
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
    rows = [
        [f"`{each.name}`", f"`{_type(each.type)}`", *([notes.get(each.name, "")] if notes else [])]
        for each in dataclasses.fields(owner)
    ]
    return _table(["field", "type", "meaning"][: len(rows[0])], rows)


def entries() -> dict[str, Any]:
    """Return each public function and class by name, with a class's methods and properties after it."""
    found = {}
    for name in (name for name in evalframe.__all__ if name not in _CONSTANTS):
        found[name] = thing = getattr(evalframe, name)
        for own, member in vars(thing).items() if inspect.isclass(thing) else ():
            if not own.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
                found[f"{name}.{own}"] = member
    return found


def _section(name: str) -> str:
    thing = getattr(evalframe, name.partition(".")[0])
    if not inspect.isclass(thing):
        return "Functions"
    if issubclass(thing, Exception):
        return "Errors and warnings"
    return "The evaluation" if thing is evalframe.Evaluation else "Results"


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"{'####' if '.' in name else '###'} {name}"
    if isinstance(thing, property):
        yield f"```py\n{name}: {_type(inspect.signature(thing.fget).return_annotation)}\n```"
    elif not inspect.isclass(thing):
        yield _signature(name, thing)
    elif issubclass(thing, Exception):
        yield f"```py\nclass {name}({', '.join(base.__name__ for base in thing.__bases__)})\n```"
    yield from _prose(thing)
    if dataclasses.is_dataclass(thing):
        yield _fields(thing)


def _command_line() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    yield _table(["command", "does"], [[f"`{name}`", each.help] for name, each in commands.items()])
    owners: dict[tuple[str, str], list[str]] = {}
    for name, command in commands.items():
        for flag in (each for each in command.params if each.opts[0].startswith("-") and not each.hidden):
            owners.setdefault((" ".join(flag.opts + flag.secondary_opts), flag.help or ""), []).append(name)
    readers = max(owners.values(), key=len)
    yield f"Those that read a log are {', '.join(f'`{name}`' for name in readers)}."
    rows = [
        [f"`{flag}`", "all that read a log" if names == readers else ", ".join(names), meaning]
        for (flag, meaning), names in owners.items()
    ]
    yield _table(["flag", "commands", "meaning"], rows)


def page() -> str:
    """Return the text of docs/api.md, keeping the opening that is written by hand."""
    found, index, blocks = entries(), [], []
    for section in ("Functions", "The evaluation", "Results", "Errors and warnings"):
        names = [name for name in found if _section(name) == section]
        listed = (name for name in names if "." not in name or section == "The evaluation")
        links = (f"[`{name.rpartition('.')[2]}`](#{name.replace('.', '').lower()})" for name in listed)
        index.append([section, ", ".join(links)])
        blocks += [f"## {section}", *(block for name in names for block in _entry(name, found[name]))]
    constants = _table(["name", "is"], [[f"`{name}`", text] for name, text in _CONSTANTS.items()])
    opening = PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK
    blocks += ["## Constants", constants, "## Command line", *_command_line()]
    return "\n\n".join([opening, _table(["part", "names"], index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
