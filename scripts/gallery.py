"""Renders reports of many kinds of log, to be looked at: python -m scripts.gallery FOLDER [SCENE...]

The public logs are included when EVALFRAME_REFERENCE_LOGS names their folder.
"""

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from rich.progress import track

from benchmarks.simulations import kinds, slices
from benchmarks.simulations.clusters import visits
from benchmarks.simulations.intervals import sampled
from benchmarks.simulations.repeats import repeated
from evalframe import EvalframeWarning, Report, evaluate, from_matrix, run_job
from evalframe.language.voice import MODULES

PROJECT = Path(__file__).parent.parent


def classes(
    names: list[str], skills: dict[str, float], rows: int = 3000, balanced: bool = False
) -> pl.DataFrame:
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, len(names) + 1) ** (1.5 * (not balanced))
    truth, frames = rng.choice(names, rows, p=shares / shares.sum()), []
    for model, skill in skills.items():
        answer = np.where(rng.random(rows) < skill, truth, rng.permutation(truth))
        shared = {"id": np.arange(rows), "fold": np.arange(rows) % 5, "y_true": truth}
        frames.append(pl.DataFrame({**shared, "model": model, "y_pred": answer}))
    return pl.concat(frames)


def scored(skills: dict[str, float], rows: int, slices: list[str], labels: tuple[str, str]) -> pl.DataFrame:
    """The first slice is harder than the rest."""
    rng = np.random.default_rng(0)
    truth, where, frames = rng.random(rows) < 0.15, rng.choice(slices, rows), []
    for model, skill in skills.items():
        score = 1 / (1 + np.exp(2 - skill * truth * (where != slices[0]) - rng.normal(size=rows)))
        shared = {"id": np.arange(rows), "fold": np.arange(rows) % 5, "site": where, "model": model}
        named = {"y_true": np.where(truth, *labels), "y_pred": np.where(score >= 0.5, *labels)}
        frames.append(pl.DataFrame({**shared, **named, "score": score}))
    return pl.concat(frames)


def _of_scores(
    skills: dict[str, float], rows: int, slices: list[str], labels: tuple[str, str], language: str
) -> Report:
    log = scored(skills, rows, slices, labels)
    return evaluate(log, id="id", score="score", positive=labels[0], by="site").report(
        language=language,
    )


def _long(stem: str, count: int) -> list[str]:
    return [
        f"{stem}_{'quarterly_retrained_with_merchant_features_' * 2}"[:77] + f"_{at:02}"
        for at in range(count)
    ]


def _example(language: str) -> Report:
    evaluation = evaluate(PROJECT / "reports/caravan.csv", positive="buyer", score="score_buyer", id="id")
    return evaluation.report(
        language=language, title="Who will buy caravan insurance?", miss_cost=10, tune=False
    )


def _digits(language: str) -> Report:
    evaluation = evaluate(PROJECT / "reports/digits.csv", positive="nine", score="score_nine", id="id")
    return evaluation.report(language=language, title="Spotting the digit nine", miss_cost=10)


def _abstaining(language: str) -> Report:
    log = classes(list("ABCDEF"), {"careful": 0.62, "eager": 0.63}, balanced=True).drop("fold")
    is_silent = (
        (pl.col("model") == "careful") & (pl.col("y_pred") != pl.col("y_true")) & (pl.col("id") % 4 > 0)
    )
    return evaluate(
        log.with_columns(y_pred=pl.when(~is_silent).then("y_pred")), id="id", missing="abstain"
    ).report(
        language=language,
    )


def _of_matrices(margin: float | None = None, *, language: str, **matrices: list[list[int]]) -> Report:
    return from_matrix(matrices, rows="truth", labels=["fine", "fraud"], positive="fraud").report(
        language=language, margin=margin
    )


def _of_patients(language: str) -> Report:
    log = visits(np.random.default_rng(0), [20] * 150, cnn=2.3, svm=2)
    options = {"prediction": ["cnn", "svm"], "score": ["cnn_score", "svm_score"], "by": "ward"}
    return evaluate(log, cluster="patient", **options).report(
        language=language,
    )


def _explored(language: str) -> Report:
    rng = np.random.default_rng(0)
    log = slices.answered(rng, slices.traits(rng), slices.PLANTED | (pl.col("amount") > 50))
    return evaluate(log, explore=[name for name in slices.COLUMNS if name != "plan"], by="plan").report(
        language=language,
    )


def _multilabel(language: str) -> Report:
    truth, scores = kinds.tagged(np.random.default_rng(0), 3000, new=2.4, old=2)
    return kinds.evaluated(truth, scores, with_scores=True, id="id").report(
        language=language,
    )


def _ordinal(language: str) -> Report:
    grades = np.array(["none", "mild", "moderate", "severe", "critical"])
    log = kinds.graded(np.random.default_rng(0), 2000, new=0.6, old=0.8)
    evaluation = evaluate(
        {name: grades[each] for name, each in log.items()}, prediction=["new", "old"], labels=grades
    )
    return evaluation.report(language=language, rank_by="quadratic_kappa")


def _clinical(language: str) -> Report:
    matrices = {"rapid test": [[171, 29], [9, 191]], "lab test": [[188, 12], [4, 196]]}
    return from_matrix(matrices, rows="truth", labels=["ill", "well"], positive="ill").report(
        language=language, rank_by="sensitivity"
    )


MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</svg></style>{{ 7*7 }} &amp;"]
SCENES: dict[str, Callable[..., Report]] = {
    "example": _example,
    "digits": _digits,
    "balanced": lambda language: evaluate(
        classes(["cat", "dog", "bird"], {"cnn": 0.85, "svm": 0.7}, balanced=True)
    ).report(
        language=language,
    ),
    "one-model": lambda language: evaluate(
        classes(["ok", "spam"], {"model": 0.7}), model=None, fold=None
    ).report(
        language=language,
    ),
    "one-row": lambda language: evaluate({"y_true": [1], "y_pred": [1]}).report(
        language=language,
    ),
    "abstentions": _abstaining,
    "clusters": _of_patients,
    "multilabel": _multilabel,
    "ordinal": _ordinal,
    "clinical": _clinical,
    "explored": _explored,
    "coin-flip": partial(_of_matrices, coin=[[705, 695], [290, 310]]),
    "equivalent": partial(
        _of_matrices, 0.02, new=[[88_100, 1900], [2000, 8000]], old=[[88_000, 2000], [2020, 7980]]
    ),
    "not-comparable": partial(_of_matrices, lab=[[2660, 140], [360, 840]], field=[[3686, 194], [36, 84]]),
    "sampled-negatives": lambda language: sampled(np.random.default_rng(0), 300, 100, new=3.2, old=3).report(
        language=language,
    ),
    "seeds": lambda language: repeated(
        np.random.default_rng(0), 5000, {"new": [0.8, 0.84, 0.81, 0.85], "old": [0.83, 0.79, 0.8, 0.82]}
    ).report(
        language=language,
    ),
    "30-models": lambda language: _of_scores(
        {f"run {at}": 1.5 + at / 15 for at in range(30)},
        2000,
        ["web", "app", "shop"],
        ("fraud", "fine"),
        language,
    ),
    "2000-slices": lambda language: _of_scores(
        {"new": 4, "old": 3.5}, 200_000, [f"shop {at}" for at in range(2000)], ("fraud", "fine"), language
    ),
    "long-labels": lambda language: evaluate(
        classes(_long("class", 12), dict(zip(_long("model", 5), (0.8, 0.78, 0.7, 0.6, 0.5), strict=True))),
        id="id",
    ).report(language=language, title=_long("title", 1)[0] * 2),
    "long-names": lambda language: _of_scores(
        dict(zip(_long("model", 5), (3, 2.8, 2, 1.5, 1), strict=True)),
        3000,
        _long("site", 4),
        (*_long("class", 2),),
        language,
    ),
    "korean": lambda language: _of_scores(
        {"새 모델": 3.5, "기존 모델": 2.5}, 3000, ["부산", "서울", "대구"], ("사기", "정상"), language
    ),
    "markup": lambda language: _of_scores(
        {MARKUP[0]: 3, MARKUP[2]: 2}, 1000, MARKUP, (MARKUP[1], MARKUP[0]), language
    ),
}
for case in json.loads((PROJECT / "tests/cases/worked.json").read_text()):
    SCENES[f"worked-{case['name']}"] = lambda language, case=case: from_matrix(
        case["matrix"], **case["options"]
    ).report(
        language=language,
    )


def reference_scenes(folder: Path) -> dict[str, Callable[..., Report]]:
    def report(data: str, options: dict, language: str, **arguments: float) -> Report:
        return evaluate(f"{folder}/{data}", **options).report(language=language, **arguments)

    scenes = {
        f"log-{at:02}-{entry['data'].split('/')[0].removesuffix('.csv')}": partial(
            report, entry["data"], entry["options"]
        )
        for at, entry in enumerate(json.loads((folder / "expected.json").read_text()))
    }
    digits = {"positive": "eight", "score": "y_score", "id": "sample_id"}
    questions = {"truth": "answer", "missing": "abstain"}

    def effusion(language: str) -> Report:
        scores, truth = (pl.read_csv(folder / f"chexnet/{name}.csv.gz") for name in ("preds", "labels_wide"))
        options = {"truth": "Effusion", "score": "prob_Effusion", "threshold": 0.2, "cluster": "Patient ID"}
        return evaluate(scores.join(truth, on="Image Index"), **options).report(
            language=language,
        )

    def chest(language: str) -> Report:
        entries = json.loads((folder / "expected-more.json").read_text())
        entry = next(each for each in entries if "separator" in each["options"])
        return report(
            entry["data"],
            entry["options"] | {"truth_from": folder / entry["options"]["truth_from"]},
            language,
        )

    return scenes | {
        "log-chest": chest,
        "log-digits-cost": partial(report, "digits_cv.csv", digits, miss_cost=10),
        "log-mmlu": partial(report, "mmlu_pro/{model}.jsonl.gz", questions),
        "log-effusion": effusion,
    }


def job_with_history(folder: Path, language: str = "en") -> Path:
    """Ninety nights with gaps and two bad spells. Returns the last night's files, without their suffix."""
    rng, first = np.random.default_rng(0), date(2026, 1, 1)
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    for night in set(range(90)) - {20, 21, 22, 23, 60}:
        caught, alarms = rng.binomial(60, 0.55 if night in (40, 41, 89) else 0.9), rng.binomial(2000, 0.01)
        cells = {
            "y_true": [1, 1, 0, 0],
            "y_pred": [1, 0, 1, 0],
            "n": [caught, 60 - caught, alarms, 2000 - alarms],
        }
        pl.DataFrame(cells).write_csv(folder / "logs" / f"{first + timedelta(night)}.csv")
    (folder / "job.toml").write_text(
        'version = 1\nname = "fraud"\ninput = { data = "logs/{date}.csv", count = "n" }\n'
        'period = { column = "date" }\ngate = [{ metric = "recall", min = 0.7, max_drop = 0.05 }]\n'
        f'report = {{ language = "{language}" }}\n'
        'email = { host = "localhost", sender = "reports@example.com", to = "team@example.com" }'
    )
    return Path(run_job(folder / "job.toml", as_of=first + timedelta(90), dry_run=True).files[0]).with_suffix(
        ""
    )


def main(folder: Path, wanted: list[str]) -> None:
    warnings.simplefilter("ignore", EvalframeWarning)
    logs = os.environ.get("EVALFRAME_REFERENCE_LOGS")
    scenes = SCENES | (reference_scenes(Path(logs)) if logs else {})
    for name, language in track(list(product(wanted or [*scenes, "job"], MODULES)), "Rendering"):
        own = folder / language / name
        stem = job_with_history(own, language) if name == "job" else own / "report"
        if name != "job":
            report = scenes[name](language=language)
            report.save(stem.with_suffix(".html"))
            report.save(stem.with_suffix(".pdf"))
        for old in own.glob("page-*.png"):
            old.unlink()
        subprocess.run(["pdftoppm", "-png", "-r", "80", stem.with_suffix(".pdf"), own / "page"], check=True)
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
