"""Many models, many looks and few clusters: the ways in which a verdict could be too sure, or too timid."""

import re
from functools import partial

import numpy as np
from scipy import special

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, answering, any_winner, flagging
from evalframe import evaluate

claims = Claims(
    "Sweeps and repeated looks", "Models are paired, and err independently unless the row says otherwise."
)


def field(rng, accuracies, cases=500, shared=0.0, **options):
    """Models m0, m1... of these true accuracies. They share `shared` of their errors' variance."""
    truth, common = rng.binomial(1, 0.3, cases), rng.normal(size=cases)
    noises = (np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal(size=cases) for _ in accuracies)
    log = {f"m{at}": truth ^ (special.ndtr(noise) > accuracies[at]) for at, noise in enumerate(noises)}
    return evaluate(log | {"y_true": truth}, prediction=list(log), **options)


def holds_leader_and_best(accuracies, shared, rng):
    table = field(rng, accuracies, shared=shared).leaderboard(rank_by="accuracy")
    top = table.row(0, named=True)
    return [
        top["lower"] <= accuracies[int(top["model"][1:])] <= top["upper"],
        table.filter(model="m0")["contender"].item(),
    ]


for name, accuracies, shared, logs in (
    ("3 equal models", [0.8] * 3, 0, 400),
    ("100 equal models", [0.8] * 100, 0, 60),
    ("20 equal models that share 64% of their error", [0.8] * 20, 0.64, 200),
    ("40 models over 3 points", np.linspace(0.8, 0.77, 40), 0, 100),
):
    name = f"the leader's accuracy / the best among the contenders, {name}"
    claims.covers(
        name, partial(holds_leader_and_best, accuracies, shared), quick=max(logs // 30, 2), logs=logs
    )


def page_1_holds(rng):
    text = field(rng, [0.8] * 20, 200).report().to_text()
    lower, upper = re.search(r"true catch rate of \w+ could be ([\d.]+)% to ([\d.]+)%", text).groups()
    return float(lower) <= 80 <= float(upper)


claims.covers("page 1's catch rate of the best of 20 by macro F1", page_1_holds, quick=5, logs=200)


def holds_by_roc_auc(rng):
    truth = rng.binomial(1, 0.2, 500)
    scores = {f"m{at}": rng.normal(1.5 * truth) for at in range(20)}
    top = (
        evaluate({"y_true": truth, **scores}, score=list(scores))
        .leaderboard(rank_by="roc_auc", tune=False)
        .row(0, named=True)
    )
    return top["lower"] <= special.ndtr(1.5 / np.sqrt(2)) <= top["upper"]


claims.covers("the ROC AUC of the best of 20", holds_by_roc_auc, quick=5, logs=200)


def over_usual_width(accuracies, rng):
    evaluation = field(rng, accuracies)
    top = evaluation.leaderboard(rank_by="accuracy").row(0, named=True)
    usual = evaluation.intervals(metrics="accuracy").filter(model=top["model"]).row(0, named=True)
    return (top["upper"] - top["lower"]) / (usual["upper"] - usual["lower"])


claims.ratio(
    "The leader's width over its usual one: a clear winner of 40",
    partial(over_usual_width, [0.92] + [0.75] * 39),
    1.15,
)
claims.ratio("The same, for the best of 40 equal models", partial(over_usual_width, [0.8] * 40), 1.6)
claims.mostly(
    "A clear winner of 40 is the only contender",
    lambda rng: field(rng, [0.92] + [0.75] * 39).verdict(rank_by="accuracy").contenders == ("m0",),
    logs=20,
    quick=1,
)


def flagged(rng, cases, prevalence, **models):
    truth = rng.binomial(1, prevalence, cases)
    log = {name: flagging(rng, truth, *rates) for name, rates in models.items()}
    return evaluate({"y_true": truth, **log}, prediction=list(log)).verdict()


claims.mostly(
    "A screening model at 1% has skill / leads one that never flags",
    lambda rng: [
        flagged(rng, 20_000, 0.01, a=(0.9, 0.2)).kind == "only_model",
        a_wins(flagged(rng, 20_000, 0.01, a=(0.9, 0.2), never=(0, 0))),
    ],
    0.95,
)
claims.mostly(
    "A model that is 55% right on 1,000 cases has skill",
    lambda rng: flagged(rng, 1000, 0.3, a=(0.55, 0.45)).kind == "only_model",
    0.8,
    400,
    30,
)
claims.seldom(
    "A false `best` between two such models",
    lambda rng: any_winner(flagged(rng, 1000, 0.3, a=(0.55, 0.45), b=(0.55, 0.45))),
)
claims.seldom(
    "Either will do, of models ten points apart on 100 cases",
    lambda rng: "either will do" in field(rng, [0.9, 0.8], 100).verdict().message.lower(),
    logs=200,
    quick=10,
)


def in_groups(rng, role, groups, size, lead, own, shared=0.0):
    """Each model's accuracy in a group varies by `own`, and that of both by `shared`."""
    group = np.repeat(np.arange(groups), size)
    truth, common = rng.binomial(1, 0.3, len(group)), rng.normal(0, shared, groups)
    a, b = (
        answering(rng, truth, (rng.normal(mean, own, groups) + common)[group]) for mean in (0.8 + lead, 0.8)
    )
    return evaluate(
        {"y_true": truth, "a": a, "b": b, "group": group}, prediction=["a", "b"], **{role: "group"}
    ).verdict()


claims.seldom(
    "A false `best` when training moves each of 5 folds by 0.02",
    lambda rng: any_winner(in_groups(rng, "fold", 5, 2000, 0, 0.02)),
)
claims.mostly(
    "A lead of 6 points in every fold is `best`",
    lambda rng: a_wins(in_groups(rng, "fold", 5, 2000, 0.06, 0.005)),
)
claims.seldom(
    "A false `best` in 3 / 5 / 8 hospitals, which each move a model by 0.03",
    lambda rng: [any_winner(in_groups(rng, "cluster", each, 500, 0, 0.03, 0.03)) for each in (3, 5, 8)],
    quick=10,
)
claims.mostly(
    "A lead of 10 points in each of 8 hospitals is `best`",
    lambda rng: a_wins(in_groups(rng, "cluster", 8, 500, 0.1, 0.01, 0.03)),
)


def on_some_day(gap, holds, rng):
    """Twenty daily looks at 500 more cases. The models differ on a tenth of them."""
    counts = rng.multinomial(500, [0.425, 0.425, 0.05 + gap / 2, 0.05 - gap / 2, 0.05], 20).cumsum(axis=0)
    cells = {"y_true": [1, 0, 1, 1, 0], "a": [1, 0, 1, 0, 1], "b": [1, 0, 0, 1, 1]}
    return any(
        holds(evaluate(cells | {"k": each}, prediction=["a", "b"], count="k")) for each in counts[::-1]
    )


def passes(evaluation):
    return evaluation.check("a", "b", metrics="accuracy", margin=0.01, planned_cases=10_000).passed


def has_winner(evaluation):
    return any_winner(evaluation.verdict(rank_by="accuracy", planned_cases=10_000))


claims.seldom(
    "With `planned_cases`, a worse candidate passes on one of 20 days",
    partial(on_some_day, -0.01, passes),
    logs=200,
    quick=4,
)
claims.mostly("An equal one does", partial(on_some_day, 0, passes), 0.85, 200)
claims.seldom("A false `best` on one of those days", partial(on_some_day, 0, has_winner), logs=200, quick=4)
claims.mostly("A lead of 0.012 is `best` on one", partial(on_some_day, 0.012, has_winner))
