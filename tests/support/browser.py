"""Finds a browser of the Chromium family. As a program, it exits with 1 if there is none."""

import os
import shutil
import sys
from pathlib import Path

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge")
_APPLICATIONS = ("Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser")
_FOLDERS = (Path("/Applications"), Path.home() / "Applications")


def installed_browser(folders=_FOLDERS):
    apps = (folder / f"{name}.app/Contents/MacOS/{name}" for folder in folders for name in _APPLICATIONS)
    found = map(shutil.which, (*_ON_PATH, *map(str, apps)))
    return os.environ.get("EVALFRAME_CHROMIUM") or next(filter(None, found), None)


if __name__ == "__main__":
    sys.exit(not installed_browser())
