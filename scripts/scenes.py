"""Many kinds of log, and how to report on each. The gallery and the tests of reports share them."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.simulations import few_labels, kinds, slices
from benchmarks.simulations.clusters import visits
from benchmarks.simulations.intervals import sampled
from benchmarks.simulations.repeats import repeated
from evalframe import Evaluation, Report, evaluate, from_matrix, run_job

PROJECT = Path(__file__).parent.parent
Scene = Callable[[str], Report]
"""From a language."""


def scene(evaluated: Callable[[], Evaluation], **arguments: object) -> Scene:
    once = cache(evaluated)
    return lambda language: once().report(language=language, **arguments)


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


def _graded() -> pl.DataFrame:
    log = classes(["law", "maths", "history"], {"large": 0.7, "medium": 0.65, "small": 0.3}, 900)
    return log.select("id", "model", task="y_true", passed=pl.col("y_true") == pl.col("y_pred"))


def _of_scores(skills: dict[str, float], rows: int, slices: list[str], labels: tuple[str, str]) -> Scene:
    log = partial(scored, skills, rows, slices, labels)
    return scene(lambda: evaluate(log(), id="id", score="score", positive=labels[0], by="site"))


def _of_example(name: str, positive: str, **arguments: object) -> Scene:
    options = {"positive": positive, "score": f"score_{positive}", "id": "id"}
    return scene(partial(evaluate, PROJECT / f"reports/{name}.csv", **options), miss_cost=10, **arguments)


def _of_matrices(margin: float | None = None, **matrices: list[list[int]]) -> Scene:
    options = {"rows": "truth", "labels": ["fine", "fraud"], "positive": "fraud"}
    return scene(partial(from_matrix, matrices, **options), margin=margin)


def _long(stem: str, count: int) -> list[str]:
    return [
        f"{stem}_{'quarterly_retrained_with_merchant_features_' * 2}"[:77] + f"_{at:02}"
        for at in range(count)
    ]


def _long_labels() -> Evaluation:
    skills = dict(zip(_long("model", 5), (0.8, 0.78, 0.7, 0.6, 0.5), strict=True))
    return evaluate(classes(_long("class", 12), skills), id="id")


def _abstaining() -> Evaluation:
    log = classes(list("ABCDEF"), {"careful": 0.62, "eager": 0.63}, balanced=True).drop("fold")
    is_silent = (
        (pl.col("model") == "careful") & (pl.col("y_pred") != pl.col("y_true")) & (pl.col("id") % 4 > 0)
    )
    return evaluate(log.with_columns(y_pred=pl.when(~is_silent).then("y_pred")), id="id", missing="abstain")


def _of_patients() -> Evaluation:
    log = visits(np.random.default_rng(0), [20] * 150, cnn=2.3, svm=2)
    options = {"prediction": ["cnn", "svm"], "score": ["cnn_score", "svm_score"], "by": "ward"}
    return evaluate(log, cluster="patient", **options)


def _explored() -> Evaluation:
    rng = np.random.default_rng(0)
    log = slices.answered(rng, slices.traits(rng), slices.PLANTED | (pl.col("amount") > 50))
    return evaluate(log, explore=[name for name in slices.COLUMNS if name != "plan"], by="plan")


def _multilabel() -> Evaluation:
    truth, scores = kinds.tagged(np.random.default_rng(0), 3000, new=2.4, old=2)
    return kinds.evaluated(truth, scores, with_scores=True, id="id")


def _ordinal() -> Evaluation:
    grades = np.array(["none", "mild", "moderate", "severe", "critical"])
    log = kinds.graded(np.random.default_rng(0), 2000, new=0.6, old=0.8)
    return evaluate(
        {name: grades[each] for name, each in log.items()}, prediction=["new", "old"], labels=grades
    )


def _clinical() -> Evaluation:
    matrices = {"rapid test": [[171, 29], [9, 191]], "lab test": [[188, 12], [4, 196]]}
    return from_matrix(matrices, rows="truth", labels=["ill", "well"], positive="ill")


def _of_seeds() -> Evaluation:
    accuracies = {"new": [0.8, 0.84, 0.81, 0.85], "old": [0.83, 0.79, 0.8, 0.82]}
    return repeated(np.random.default_rng(0), 5000, accuracies)


def _fading() -> Evaluation:
    """The new model starts far ahead, and ends level."""
    rng, day = np.random.default_rng(0), np.arange(60).repeat(200)
    truth = rng.binomial(1, 0.1, len(day))
    skills = {"new": 2.8 - day / 50, "old": 1.6}
    scores = {name: 1 / (1 + np.exp(3 - 1.3 * rng.normal(skill * truth))) for name, skill in skills.items()}
    return evaluate(truth, score=scores, time=np.datetime64("2026-01-01") + day)


MARKUP = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</svg></style>{{7*7}} &amp;"]
SCENES: dict[str, Scene] = {
    "example": _of_example("caravan", "buyer", title="Who will buy caravan insurance?"),
    "as-logged": _of_example("caravan", "buyer", tune=False),
    "digits": _of_example("digits", "nine", title="Spotting the digit nine"),
    "balanced": scene(
        lambda: evaluate(classes(["cat", "dog", "bird"], {"cnn": 0.85, "svm": 0.7}, balanced=True))
    ),
    "one-model": scene(lambda: evaluate(classes(["ok", "spam"], {"model": 0.7}), model=None, fold=None)),
    "one-row": scene(partial(evaluate, {"y_true": [1], "y_pred": [1]})),
    "abstentions": scene(_abstaining),
    "clusters": scene(_of_patients),
    "multilabel": scene(_multilabel),
    "ordinal": scene(_ordinal, rank_by="quadratic_kappa"),
    "clinical": scene(_clinical, rank_by="sensitivity"),
    "over-time": scene(_fading, rank_by="recall@fpr=0.01"),
    "explored": scene(_explored),
    "coin-flip": _of_matrices(coin=[[705, 695], [290, 310]]),
    "equivalent": _of_matrices(0.02, new=[[88_100, 1900], [2000, 8000]], old=[[88_000, 2000], [2020, 7980]]),
    "not-comparable": _of_matrices(lab=[[2660, 140], [360, 840]], field=[[3686, 194], [36, 84]]),
    "sampled-negatives": scene(lambda: sampled(np.random.default_rng(0), 300, 100, new=3.2, old=3)),
    "review-queue": scene(
        lambda: few_labels.old_and_new(np.random.default_rng(0), 0.85),
        names={1: "fraud", 0: "fine"},
    ),
    "no-audit": scene(
        lambda: few_labels.old_and_new(np.random.default_rng(0), 0.85, 0),
        names={1: "fraud", 0: "fine"},
    ),
    "planned-audit": scene(lambda: few_labels.planned(np.random.default_rng(0))[2]),
    "judge": scene(lambda: few_labels.judged(np.random.default_rng(0), 0.95, 0.8)[2]),
    "seeds": scene(_of_seeds),
    "30-models": _of_scores(
        {f"run {at}": 1.5 + at / 15 for at in range(30)}, 2000, ["web", "app", "shop"], ("fraud", "fine")
    ),
    "grid": _of_scores(
        {
            f"max_depth={depth}, learning_rate={rate}, subsample=0.8": 2 + depth / 20 + rate
            for depth in range(2, 10)
            for rate in (0.01, 0.03, 0.1, 0.3)
        },
        2000,
        ["web", "app", "shop"],
        ("fraud", "fine"),
    ),
    "2000-slices": _of_scores(
        {"new": 4, "old": 3.5}, 200_000, [f"shop {at}" for at in range(2000)], ("fraud", "fine")
    ),
    "long-labels": scene(_long_labels, title=_long("title", 1)[0] * 2),
    "long-names": _of_scores(
        dict(zip(_long("model", 5), (3, 2.8, 2, 1.5, 1), strict=True)),
        3000,
        _long("site", 4),
        (*_long("class", 2),),
    ),
    "questions": scene(lambda: evaluate(_graded(), correct="passed", id="id", by="task")),
    "one-model-questions": scene(lambda: evaluate(_graded().filter(model="small"), correct="passed")),
    "korean": _of_scores(
        {"새 모델": 3.5, "기존 모델": 2.5}, 3000, ["부산", "서울", "대구"], ("사기", "정상")
    ),
    "markup": _of_scores({MARKUP[0]: 3, MARKUP[2]: 2}, 1000, MARKUP, (MARKUP[1], MARKUP[0])),
} | {
    f"worked-{case['name']}": scene(partial(from_matrix, case["matrix"], **case["options"]))
    for case in json.loads((PROJECT / "tests/cases/worked.json").read_text())
}


def reference_scenes(folder: Path) -> dict[str, Scene]:
    """Of the public logs."""

    def of_file(data: str, options: dict, **arguments: float) -> Scene:
        return scene(partial(evaluate, f"{folder}/{data}", **options), **arguments)

    def effusion() -> Evaluation:
        scores, truth = (pl.read_csv(folder / f"chexnet/{name}.csv.gz") for name in ("preds", "labels_wide"))
        options = {"truth": "Effusion", "score": "prob_Effusion", "threshold": 0.2, "cluster": "Patient ID"}
        return evaluate(scores.join(truth, on="Image Index"), **options)

    entries, more = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("expected", "expected-more")
    )
    chest = next(each for each in more if "separator" in each["options"])
    digits = {"positive": "eight", "score": "y_score", "id": "sample_id"}
    employment = {"truth": "employed", "truth_from": folder / "employment/target.parquet", "id": "id"}
    employment |= {"score": "predicted_probability", "by": "SEX"}
    llmbar = {"truth": "doc.label", "prediction": "result.winner", "missing": "abstain", "id": "id"}
    llmbar |= {"cluster": "pair", "by": "subset"}
    pandalm = {"truth": "human", "prediction": ["gpt35", "pandalm"], "cluster": "task", "missing": "abstain"}
    return {
        f"log-{at:02}-{entry['data'].split('/')[0].removesuffix('.csv')}": of_file(
            entry["data"], entry["options"]
        )
        for at, entry in enumerate(entries)
    } | {
        "log-chest": of_file(
            chest["data"], chest["options"] | {"truth_from": folder / chest["options"]["truth_from"]}
        ),
        "log-digits-cost": of_file("digits_cv.csv", digits, miss_cost=10),
        "log-mmlu": of_file("mmlu_pro/{model}.jsonl.gz", {"truth": "answer", "missing": "abstain"}),
        "log-effusion": scene(effusion),
        "log-cifar10": of_file("cifar10/test.parquet", {"score": "pyx", "labels": list(range(10))}),
        "log-ecg": of_file("ecg/tags.jsonl.gz", {"truth": "gold", "prediction": "read", "id": "exam"}),
        "log-employment": of_file("employment/analysis.parquet", employment),
        "log-llmbar": of_file("llmbar/{model}.jsonl.gz", llmbar),
        "log-pandalm": of_file("pandalm/judges.csv", pandalm),
        "log-inspect": of_file("inspect", {}),
        "log-lm-eval": of_file("lm_eval", {}),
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
