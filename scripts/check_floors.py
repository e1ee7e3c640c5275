"""Installs the oldest release that is allowed of each dependency, and runs the examples on them."""

import os
import re
import shutil
import subprocess
import tempfile
import tomllib
import venv
from pathlib import Path

from tests.support.mail import mail_server, pdf_of
from tests.support.manual import BLOCK, LOOPBACK, PROJECT

EXTRAS = ("sklearn", "spark", "duckdb", "delta")


def floors() -> list[str]:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needs = [
        *project["dependencies"],
        *(each for extra in EXTRAS for each in project["optional-dependencies"][extra]),
    ]
    return sorted({re.sub(r">=([\d.]+)(,<[\d.]+)?", r"==\1", each) for each in needs})


def main(folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    shutil.copytree(PROJECT / "reports", folder / "reports")
    environment = (
        os.environ | LOOPBACK | {"PATH": f"{folder / 'env' / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    )

    def run(*command: str | Path) -> None:
        subprocess.run(command, check=True, cwd=folder, env=environment, stdout=subprocess.DEVNULL)

    run("pip", "install", "--quiet", "--disable-pip-version-check", PROJECT, *floors())
    readme, scale = ((PROJECT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/scale.md"))
    with mail_server() as inbox:
        blocks = BLOCK.findall(readme.replace("8025", str(inbox.port)))
        for language, _, code in [*blocks, *(block for block in BLOCK.findall(scale) if block[1])]:
            if language == "pycon":
                (folder / "example.txt").write_text(code, encoding="utf-8")
                run("python", "-m", "doctest", "example.txt")
            elif not code.startswith("make"):
                run(language, "-ec" if language == "sh" else "-c", code)
    assert [pdf_of(each)[:4] for each in inbox.messages] == [b"%PDF"]
    print("The examples run on", ", ".join(floors()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
