"""Writes an output whole or not at all, to a file or to an object store, and never over an input."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath

from evalframe.errors import InputError, RenderError, UsageError
from evalframe.sources import stores
from evalframe.utils import atomic
from evalframe.utils.atomic import PathLike

Destination = Path | str
"""A local path, or the URL of an object."""


def destination(output: PathLike, inputs: Iterable[str | Path] = ()) -> Destination:
    """Validate an output's path or URL."""
    if (url := url_in(output)) is None:
        return atomic.output_path(output, inputs)
    if url.endswith("/") or url.count("/") < 3:
        raise UsageError(f"{url!r} names no object. End it with a file's name.")
    if any(url == each or url.startswith(f"{each}/") for each in inputs):
        raise UsageError(f"{url} is one of the inputs, and was left as it is. Give another name.")
    return url


def url_in(path: PathLike) -> str | None:
    """Return the URL of an object in a store, or None. `Path` has often made one slash of the two."""
    url = re.sub(
        r"^(\w+):/(?!/)", r"\1://", path.as_posix() if isinstance(path, PurePath) else os.fspath(path)
    )
    if not stores.is_store(url):
        return None
    stores.check_url(url)
    return url


def write(target: Destination, content: bytes) -> None:
    """Replace a file or an object. A failure leaves it as it was."""
    if isinstance(target, Path):
        return atomic.write(target, content)
    try:
        stores.upload(target, content)
    except InputError as error:
        raise RenderError(str(error)) from None
