"""Write a file whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evalframe.errors import RenderError, UsageError


def sweep(folder: Path) -> None:
    """Remove the drafts of killed writers. The caller must be the only one writing in `folder`."""
    for draft in folder.glob(".evalframe-*.tmp"):
        with suppress(OSError):
            draft.unlink()


def refuse_inputs(output: str | os.PathLike[str], inputs: Iterable[str | Path]) -> None:
    """Under any of its names, and even within a table that is a folder."""
    path = Path(output).expanduser()
    with suppress(OSError):
        own = [each.stat() for each in (path, *path.resolve().parents)] if path.exists() else []
        for name in inputs if own else ():
            with suppress(OSError):
                if any(os.path.samestat(each, Path(name).stat()) for each in own):
                    raise UsageError(
                        f"{output} is one of the inputs, and was left as it is. Give another name."
                    )


def write(path: Path, content: bytes) -> None:
    """Replace `path` with `content`; a failure or a kill leaves the old file as it was."""
    draft = path.with_name(f".evalframe-{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RenderError(
            f"Cannot write {path}: {error.strerror}. Check that its folder is writable and has room."
        ) from error
