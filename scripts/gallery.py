"""Renders reports of many kinds of log, to be looked at: python -m scripts.gallery FOLDER [SCENE...]

The public logs are included when EVALFRAME_REFERENCE_LOGS names their folder.
"""

import os
import subprocess
import sys
import warnings
from itertools import product
from pathlib import Path

from rich.progress import track

from evalframe import EvalframeWarning
from evalframe.language.locale import MODULES
from scripts.scenes import SCENES, job_with_history, reference_scenes


def main(folder: Path, wanted: list[str]) -> None:
    warnings.simplefilter("ignore", EvalframeWarning)
    logs = os.environ.get("EVALFRAME_REFERENCE_LOGS")
    scenes = SCENES | (reference_scenes(Path(logs)) if logs else {})
    for name, language in track(list(product(wanted or [*scenes, "job"], MODULES)), "Rendering"):
        own = folder / language / name
        stem = job_with_history(own, language) if name == "job" else own / "report"
        if name != "job":
            report = scenes[name](language)
            report.save(stem.with_suffix(".html"))
            report.save(stem.with_suffix(".pdf"))
        for old in own.glob("page-*.png"):
            old.unlink()
        subprocess.run(["pdftoppm", "-png", "-r", "80", stem.with_suffix(".pdf"), own / "page"], check=True)
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
