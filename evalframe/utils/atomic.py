"""Output files are written atomically: whole, or not at all."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evalframe.errors import RenderError, UsageError

PathLike = str | os.PathLike[str]


def local_path(path: PathLike) -> Path:
    """Convert a path or a `file://` URL to a local path. The URL of an object store is refused."""
    text = os.fspath(path)
    # `Path` has often made one slash of the two already. A drive has one letter.
    if not (url := re.match(r"([a-zA-Z][a-zA-Z0-9+]+):[/\\]", text)):
        return Path(text).expanduser()
    if url[1] == "file":
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        if (parts := urlsplit(text, allow_fragments=False)).netloc in ("", "localhost"):
            return Path(url2pathname(parts.path))
    raise UsageError(
        f"This path must be on this machine, and it starts with {url[1]}://. Use a local one, and copy the "
        "file to or from there."
    )


def remove_temporary_files(folder: Path) -> None:
    """Remove what killed writers left in a folder. The caller must be its only writer."""
    for temporary in folder.glob(".evalframe-*.tmp"):
        with suppress(OSError):
            temporary.unlink()


def output_path(output: PathLike, inputs: Iterable[str | Path] = ()) -> Path:
    """Validate an output path. It must not be an input under any name, nor lie in a folder that is one."""
    path = local_path(output)
    if path.name in ("", "..") or os.fspath(output).endswith(("/", os.sep)):
        raise UsageError(f"{os.fspath(output)!r} names no file. End it with a file's name.")
    with suppress(OSError):
        own = [each.stat() for each in (path, *path.resolve().parents)] if path.exists() else []
        for name in inputs if own else ():
            with suppress(OSError):
                if any(os.path.samestat(each, Path(name).stat()) for each in own):
                    raise UsageError(
                        f"{output} is one of the inputs, and was left as it is. Give another name."
                    )
    return path


def write(path: Path, content: bytes) -> None:
    """Replace what `path` leads to, keeping its permissions. A failure or a kill leaves it as it was."""
    try:
        old = path.stat() if path.exists() else None
        if old is None or stat.S_ISREG(old.st_mode):
            _replace(Path(os.path.realpath(path)), content, old)
        else:
            path.write_bytes(content)  # A pipe or a device must stay what it is.
    except OSError as error:
        raise RenderError(
            f"Cannot write {path}: {error.strerror}. Check that its folder is writable and has room."
        ) from error


def _replace(path: Path, content: bytes, old: os.stat_result | None) -> None:
    temporary = path.with_name(f".evalframe-{os.urandom(6).hex()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.touch(0o600 if old else 0o666, exist_ok=False)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_permissions(old, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, temporary: Path) -> None:
    for owner in (old.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(PermissionError):
            os.chown(temporary, owner, old.st_gid)
            break
    # What the old group was granted must not pass to another.
    withheld = 0 if temporary.stat().st_gid == old.st_gid else stat.S_IRWXG
    temporary.chmod(stat.S_IMODE(old.st_mode) & ~withheld)
