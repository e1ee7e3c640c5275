"""The first run on other machines, with stand-ins for their programs. Only Linux is run for real."""

import ctypes.macholib.dyld
import os
import shutil
import subprocess
import sys

import pytest

from evalframe.reporting import pango
from tests.support.browser import installed_browser
from tests.support.manual import PROJECT

PANGO = "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0"


def program(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def machine(tmp_path):
    """Runs a command where only the stand-ins exist. Returns the result, and the calls that install."""

    def run(command, has_browser=True, **programs):
        noted, folder = f'echo "${{0##*/}} $*" >> {tmp_path}/calls', tmp_path / "bin"
        usual = {"uname": "echo Linux", "id": "echo 0", "ldconfig": "", "fc-list": "echo a font"}
        for name, body in (usual | programs).items():
            program(folder / name.replace("_", "-"), body.replace("NOTE", noted))
        for name in ("grep", "env", "ls", "sh"):
            (folder / name).symlink_to(shutil.which(name))
        python = f"case $2 in playwright) {noted} ;; *) exit {int(not has_browser)} ;; esac"
        program(tmp_path / ".venv/bin/python", python)
        (calls := tmp_path / "calls").touch()
        result = subprocess.run(command, cwd=tmp_path, env={"PATH": folder}, capture_output=True, text=True)
        return result, calls.read_text().splitlines()

    return run


SCRIPT = ["/bin/sh", PROJECT / "scripts/system-packages.sh", "test"]
BREW = 'if [ "$1" = list ]; then exit {}; else NOTE; fi'
MAC, LIBRARIES = {"uname": "echo Darwin"}, "echo libpangoft2 libharfbuzz-subset"
APT = ["apt-get update -qq", f"apt-get install -y -qq {PANGO} poppler-utils chromium"]
PLAYWRIGHT = "python -m playwright install chromium"


@pytest.mark.parametrize(
    ("has_browser", "programs", "calls"),
    [
        (False, {"apt_get": "NOTE"}, APT),
        (False, {"apt_get": "NOTE", "id": "echo 1000", "sudo": '"$@"'}, APT),
        (True, {"apt_get": "NOTE", "ldconfig": LIBRARIES, "pdftoppm": ""}, []),
        (False, {"ldconfig": LIBRARIES, "pdftoppm": ""}, [PLAYWRIGHT]),
        (True, MAC | {"brew": BREW.format(1)}, ["brew install pango poppler"]),
        (False, MAC | {"brew": BREW.format(0), "pdftoppm": ""}, [PLAYWRIGHT]),
        (True, MAC | {"brew": BREW.format(0), "pdftoppm": ""}, []),
    ],
)
def test_only_what_is_missing_is_installed(machine, has_browser, programs, calls):
    result, made = machine(SCRIPT, has_browser, **programs)
    assert (result.returncode, result.stderr, made) == (0, "", calls)


@pytest.mark.parametrize(
    ("programs", "code", "advice"),
    [(MAC, 1, "Install Homebrew, which is needed for: pango poppler"), ({}, 0, f"equivalents of: {PANGO}")],
)
def test_without_a_known_installer_the_packages_are_named(machine, programs, code, advice):
    result, made = machine(SCRIPT, **programs)
    assert (result.returncode, made) == (code, [])
    assert advice in result.stderr


def test_make_passes_over_a_python_that_is_too_old(machine):
    command = [shutil.which("make"), "-f", PROJECT / "Makefile", "-n", "-B", ".venv/bin/python"]
    result, _ = machine(command, **{"python3": "exit 1", "python3.12": ""})
    assert "python3.12 -m venv .venv" in result.stdout


def test_a_browser_among_the_applications_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("EVALFRAME_CHROMIUM", raising=False)
    assert installed_browser([tmp_path]) is None
    chrome = program(tmp_path / "Google Chrome.app/Contents/MacOS/Google Chrome")
    assert installed_browser([tmp_path]) == str(chrome)


@pytest.mark.parametrize(
    ("platform", "has", "fix"),
    [
        ("linux", "apt", f"apt install {PANGO}"),
        ("linux", "dnf", "dnf install pango"),
        ("linux", "pacman", "pacman -S pango"),
        ("linux", "apk", "apk add pango"),
        ("linux", "zypper", "Install Pango 1.44"),
        ("darwin", "apt", "brew install pango"),
        ("darwin", "libpango-1.0.dylib", "brew install python"),
        ("win32", "pacman", "pacman -S mingw-w64-ucrt-x86_64-pango"),
    ],
)
def test_the_fix_for_pango_suits_the_machine(tmp_path, monkeypatch, platform, has, fix):
    path = program(tmp_path / has)
    monkeypatch.setattr(shutil, "which", lambda name: name == path.name)
    monkeypatch.setattr(pango, "_HOMEBREW", [tmp_path])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found, font = pango.fix_for("pango"), pango.fix_for("cjk")
    assert fix in found
    assert ("apt" in found, "apt" in font) == ((platform, has) == ("linux", "apt"),) * 2


def test_on_a_mac_the_search_for_libraries_reaches_homebrew(tmp_path, monkeypatch):
    library = program(tmp_path / "libpango-1.0.dylib")
    monkeypatch.setattr(pango, "_HOMEBREW", [tmp_path])
    monkeypatch.delenv(pango._FALLBACK, raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        with pango._searching_homebrew():
            assert ctypes.macholib.dyld.dyld_find(library.name) == str(library)
    assert pango._FALLBACK not in os.environ


@pytest.mark.parametrize(("typed", "word"), [("su", "summary"), ("report --miss-", "--miss-cost")])
def test_the_shell_completes_commands_and_flags(typed, word):
    asked = {"COMP_WORDS": f"evalframe {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | asked | {"_EVALFRAME_COMPLETE": "complete_bash"}
    output = subprocess.check_output([sys.executable, "-m", "evalframe"], env=environment, text=True)
    assert output.split() == [word]
