"""Multilabel logs, ordered classes, top-k accuracy, likelihood ratios and other prevalences."""

from functools import cache, partial

import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics

from benchmarks.simulations.claims import Claims
from benchmarks.simulations.logs import a_wins, any_winner, covered, flagging
from evalframe import evaluate

claims = Claims(
    "Other kinds of log",
    "A multilabel case has 8 labels, of 30% down to 3% of the cases. Its tags go together, and so do a "
    "model's errors.",
)
SHARES = np.geomspace(0.3, 0.03, 8)
NAMES = [f"tag{at}" for at in range(len(SHARES))]
OF_TAGS = ("micro_f1", "macro_f1", "hamming_loss")


def _together(rng, cases, size):
    """Normal draws that correlate at 0.8 within a case, or within a cluster of `size` cases."""
    shared = rng.normal(size=(cases // size, 1)).repeat(size, axis=0)
    return 0.8**0.5 * shared + 0.2**0.5 * rng.normal(size=(cases, len(SHARES)))


def tagged(rng, cases, size=1, **skills):
    """The truth, and each model's scores, as matrices."""
    truth = _together(rng, cases, size) < special.ndtri(SHARES)
    return truth, {
        name: special.expit(skill * truth + _together(rng, cases, size) - 1.6)
        for name, skill in skills.items()
    }


def evaluated(truth, scores, size=1, with_scores=False, **options):
    def log(own):
        columns = {
            f"{kind}_{name}": table[:, at]
            for kind, table in (("is", truth), ("p", own), ("said", own >= 0.5))
            for at, name in enumerate(NAMES)
        }
        return pl.DataFrame(columns).with_columns(
            id=pl.int_range(pl.len()), user=pl.int_range(pl.len()) // size
        )

    roles = {"truth": "is", "score": "p"} if with_scores else {"truth": "is", "prediction": "said"}
    options |= {role: {name: f"{kind}_{name}" for name in NAMES} for role, kind in roles.items()}
    return evaluate(
        {name: log(own) for name, own in scores.items()}, cluster="user" if size > 1 else None, **options
    )


@cache
def true_values():
    truth, scores = tagged(np.random.default_rng(0), 500_000, a=2.4)
    said = scores["a"] >= 0.5
    values = {
        f"{average}_f1": metrics.f1_score(truth, said, average=average) for average in ("micro", "macro")
    }
    return values | {"hamming_loss": np.mean(truth != said), "macro_roc_auc": special.ndtr(2.4 / 2**0.5)}


def covers(cases, size, wanted, rng):
    evaluation = evaluated(*tagged(rng, cases, size, a=2.4), size, with_scores="macro_roc_auc" in wanted)
    return covered(evaluation, {name: true_values()[name] for name in wanted})


claims.covers(
    "micro F1 / macro F1 / Hamming loss, 200 multilabel cases", partial(covers, 200, 1, OF_TAGS), 0.92, 20
)
claims.covers("the same, 2,000 cases", partial(covers, 2000, 1, OF_TAGS), 0.92, 8)
claims.covers("the same, in 200 clusters", partial(covers, 2000, 10, OF_TAGS), 0.92, 8)
claims.covers(
    "macro ROC AUC of labels, alone / in clusters",
    lambda rng: [covers(1000, size, ["macro_roc_auc"], rng).item() for size in (1, 10)],
    0.92,
    5,
    logs=200,
)


def pairwise(rng, a, b, ranks=OF_TAGS, **options):
    evaluation = evaluated(*tagged(rng, 600, options.get("size", 1), a=a, b=b), **options)
    return [evaluation.verdict(rank_by=each) for each in ranks]


for name, options in {
    "by micro F1 / macro F1 / Hamming loss": {"id": "id"},
    "by macro F1, unpaired": {"ranks": ["macro_f1"]},
    "by macro F1, in clusters": {"id": "id", "size": 5, "ranks": ["macro_f1"]},
    "by macro ROC AUC": {"id": "id", "with_scores": True, "ranks": ["macro_roc_auc"]},
}.items():
    claims.seldom(
        f"A false multilabel `best`, {name}",
        lambda rng, o=options: [*map(any_winner, pairwise(rng, 3, 3, **o))],
        logs=300,
        quick=6,
    )


def with_a_rare_label(rng, positives):
    truth, _ = tagged(rng, 300)
    truth[:, -1] = np.arange(300) < positives
    scores = {name: special.expit(rng.normal(truth * np.append([4] * 7, 1.0))) for name in "ab"}
    return any_winner(evaluated(truth, scores, with_scores=True, id="id").verdict(rank_by="macro_roc_auc"))


claims.seldom(
    "The same, when a hard label has 1 / 2 / 4 cases",
    lambda rng: [with_a_rare_label(rng, positives) for positives in (1, 2, 4)],
    logs=200,
    quick=5,
)
claims.mostly(
    "A multilabel lead is found, by micro F1 / macro F1 / macro ROC AUC",
    lambda rng: [
        *map(
            a_wins,
            pairwise(rng, 3.4, 2, ["micro_f1", "macro_f1", "macro_roc_auc"], id="id", with_scores=True),
        )
    ],
    quick=3,
)
claims.seldom(
    "Tags that ignore the input have skill",
    lambda rng: evaluated(*tagged(rng, 600, a=0)).verdict().kind != "no_skill",
    quick=10,
    logs=200,
)
claims.seldom(
    "A multilabel candidate that is worse by the margin passes",
    lambda rng: (
        evaluated(*tagged(rng, 600, a=2, b=2.4), id="id")
        .check("a", "b", metrics="micro_recall", margin=float(special.ndtr(0.8) - special.ndtr(0.4)))
        .passed
    ),
    quick=8,
    logs=300,
)


def of_a_test(rng, negatives, recall, fpr):
    y_true = np.repeat([1, 0], [20, negatives])
    evaluation = evaluate({"y_true": y_true, "y_pred": flagging(rng, y_true, recall, fpr)})
    ratios = {"lr_positive": recall / fpr, "lr_negative": (1 - recall) / (1 - fpr)}
    precision = {"precision": recall / (recall + 99 * fpr)}
    return [*covered(evaluation, ratios), *covered(evaluation.at_prevalence(0.01), precision)]


for negatives, recall, fpr in ((200, 0.8, 0.1), (1000, 0.95, 0.02), (20, 0.7, 0.25)):
    claims.covers(
        f"LR+ / LR− / precision at 1 in 100; 20 positives, {negatives:,} negatives, recall {recall}",
        partial(of_a_test, negatives=negatives, recall=recall, fpr=fpr),
        0.92,
    )


def graded(rng, cases, **noises):
    y_true = rng.choice(5, cases, p=[0.5, 0.25, 0.15, 0.07, 0.03])
    return {
        "y_true": y_true,
        **{name: rng.normal(y_true, noise).round().clip(0, 4).astype(int) for name, noise in noises.items()},
    }


@cache
def true_kappas():
    log = graded(np.random.default_rng(0), 1_000_000, a=0.8)
    return {
        f"{kind}_kappa": metrics.cohen_kappa_score(*log.values(), weights=kind)
        for kind in ("linear", "quadratic")
    }


def by_kappa(rng, a, b):
    return evaluate(graded(rng, 300, a=a, b=b), prediction=["a", "b"]).verdict(rank_by="quadratic_kappa")


claims.covers(
    "linear / quadratic kappa, 150 cases",
    lambda rng: covered(evaluate(graded(rng, 150, a=0.8), prediction="a"), true_kappas()),
    0.92,
)
claims.seldom("A false `best` by quadratic kappa", lambda rng: any_winner(by_kappa(rng, 0.8, 0.8)), quick=10)
claims.mostly("A lead by it is found", lambda rng: a_wins(by_kappa(rng, 0.6, 1)))


def by_top_two(rng, a, b):
    y_true = rng.integers(0, 6, 300)
    logs = {
        name: {
            "id": np.arange(300),
            "y_true": y_true,
            "p": special.softmax(rng.normal(skill * np.eye(6)[y_true]), axis=1),
        }
        for name, skill in (("a", a), ("b", b))
    }
    return evaluate(logs, score="p", labels=range(6), id="id").verdict(rank_by="top2_accuracy")


claims.seldom(
    "A false `best` by top-2 accuracy", lambda rng: any_winner(by_top_two(rng, 2, 2)), quick=5, logs=200
)
claims.mostly("A lead by that is found", lambda rng: a_wins(by_top_two(rng, 2.5, 1.3)), quick=2, logs=50)
