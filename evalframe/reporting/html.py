"""Templates. Everything that passes through them is escaped."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from evalframe.errors import RenderError
from evalframe.language import say

_PACKAGE = Path(__file__).parent.parent
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"


def _environment(folder: Path) -> jinja2.Environment:
    def embed(name: str) -> Markup:
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        return Markup(f"data:{kind};base64,{base64.b64encode((folder / name).read_bytes()).decode()}")

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([TEMPLATES, folder]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"say": say, "embed": embed}
    return environment


_BUILT_IN = _environment(TEMPLATES)


def render(name: str, **values: Any) -> str:
    """Render a built-in template."""
    return _BUILT_IN.get_template(name).render(values)


def render_custom(template: Path, **values: Any) -> str:
    """Render a user's template. Built-in names are found first, so their own `report.html.j2` can extend
    ours.
    """
    try:
        return (
            _environment(template.parent).from_string(template.read_text(encoding="utf-8-sig")).render(values)
        )
    except (OSError, UnicodeError, jinja2.TemplateError) as error:
        line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
        raise RenderError(
            f"Cannot use the template {template}{line}: {error}. It must be UTF-8 text that starts with "
            '{% extends "report.html.j2" %}, with any file that it names beside it.'
        ) from error
