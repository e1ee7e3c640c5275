"""Load WeasyPrint with the system's Pango, or say how to install what this machine lacks."""

import io
import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Literal

from evalframe.errors import RenderError

Need = Literal["pango", "font", "cjk", "other letters"]
_INSTALLERS: dict[str, tuple[str, dict[Need, str]]] = {
    "apt": (
        "apt install",
        {
            "pango": "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
            "font": "fonts-dejavu-core",
            "cjk": "fonts-noto-cjk",
            "other letters": "fonts-noto-core fonts-noto-color-emoji",
        },
    ),
    "dnf": ("dnf install", {"pango": "pango"}),
    "pacman": ("pacman -S", {"pango": "pango"}),
    "apk": ("apk add", {"pango": "pango harfbuzz-subset"}),
}
_FONTS: dict[Need, str] = {"font": "DejaVu Sans", "cjk": "Noto Sans CJK", "other letters": "Noto Sans"}
_HOMEBREW = [Path("/opt/homebrew/lib"), Path("/usr/local/lib")]
_FALLBACK = "DYLD_FALLBACK_LIBRARY_PATH"


def load_weasyprint() -> Any:
    """Import WeasyPrint."""
    try:
        # Without Pango the import prints a banner on standard output, which belongs to results.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(), _searching_homebrew():
            # With no font at all, the import warns, and rendering would crash the interpreter.
            warnings.filterwarnings("error", "No fonts configured|FontConfig cannot load")
            import weasyprint
    except UserWarning as error:
        raise RenderError(f"A PDF needs a font, and none is installed. {fix_for('font')}") from error
    except OSError as error:
        raise RenderError(
            f"A PDF needs the Pango library, which did not load; HTML works without it. {fix_for('pango')}"
        ) from error
    return weasyprint


def fix_for(need: Need) -> str:
    """Say how to install something on this machine."""
    if need == "pango" and (fix := _pango_beyond_linux().get(sys.platform)):
        return fix
    commands = (
        f"{command} {packages[need]}"
        for program, (command, packages) in _INSTALLERS.items()
        if need in packages and sys.platform == "linux" and shutil.which(program)
    )
    command = next(commands, None)
    fix = f"As root, run: {command}" if command else f"Install {_FONTS.get(need, 'Pango 1.44 or later')}"
    return f"{fix}. In a conda environment: conda install -c conda-forge pango" if need == "pango" else fix


def _pango_beyond_linux() -> dict[str, str]:
    is_brewed = any(any(folder.glob("libpango-1.0*.dylib")) for folder in _HOMEBREW)
    return {
        "darwin": "Homebrew has it, so this Python is probably for another processor. "
        "Use Homebrew's: brew install python"
        if is_brewed
        else "Run: brew install pango",
        "win32": "Install MSYS2, and run in its shell: pacman -S mingw-w64-ucrt-x86_64-pango. If MSYS2 is "
        r"not in C:\msys64, set WEASYPRINT_DLL_DIRECTORIES to its ucrt64\bin folder.",
    }


@contextmanager
def _searching_homebrew() -> Iterator[None]:
    """Only Homebrew's own Python looks there, and macOS strips this variable on the way through a shell.

    cffi falls back on `ctypes.util.find_library`, which reads the variable when it is called.
    """
    if sys.platform != "darwin" or _FALLBACK in os.environ:
        yield
        return
    os.environ[_FALLBACK] = os.pathsep.join(map(str, [*_HOMEBREW, "/usr/lib"]))
    try:
        yield
    finally:
        del os.environ[_FALLBACK]
