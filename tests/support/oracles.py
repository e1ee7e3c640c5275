"""An independent value for each metric in the registry. NaN means undefined."""

import numpy as np
from sklearn import calibration, dummy, metrics

SILENT = -7
"""The prediction that tests declare as an abstention."""


def _of_rest(score):
    return lambda y, p, w: score(~y, ~p, sample_weight=w, zero_division=np.nan)


def _of_class(score, **options):
    return lambda y, p, w: score(y, p, sample_weight=w, zero_division=np.nan, **options)


def _jaccard(y, p, w):
    return metrics.jaccard_score(y, p, sample_weight=w) if w[y | p].sum() else np.nan


def _majority(y, p, w):
    return dummy.DummyClassifier(strategy="most_frequent").fit(y[:, None], y, w).score(y[:, None], y, w)


def _answered_accuracy(y, p, w):
    given = p != SILENT
    return metrics.accuracy_score(y[given], p[given], sample_weight=w[given]) if w[given].sum() else np.nan


def _mcc(y, p, w):
    return metrics.matthews_corrcoef(y, p, sample_weight=w) if len(set(y[w > 0])) > 1 else np.nan


def _f1_of_macro(y, p, w):
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        y, p, average="macro", sample_weight=w, zero_division=0
    )
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _ece(y, s, w):
    # scikit-learn's curve takes no weights, so rows are repeated instead.
    y, s = (np.repeat(column, (2 * w).astype(int)) for column in (y, s))
    rate, mean = calibration.calibration_curve(y, s, n_bins=10, pos_label=True)
    sizes = np.histogram(s, 10, (0, 1))[0]
    return np.average(abs(rate - mean), weights=sizes[sizes > 0])


def _likelihood_ratio(at):
    def ratio(y, p, w):
        is_defined = w[y].sum() and w[~y].sum()
        return (
            metrics.class_likelihood_ratios(y, p, labels=[False, True], sample_weight=w)[at]
            if is_defined
            else np.nan
        )

    return ratio


def _lift(y, p, w):
    return OF_A_CLASS["precision"](y, p, w) / np.average(y, weights=w) if w[y].sum() else np.nan


def _with_both_classes(oracle):
    return lambda y, s, w: oracle(y, s, w) if w[y].sum() and w[~y].sum() else np.nan


def _ks(y, s, w):
    fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=w)
    return abs(tpr - fpr).max()


def _partial_auc(limit):
    return _with_both_classes(lambda y, s, w: metrics.roc_auc_score(y, s, sample_weight=w, max_fpr=limit))


def at_goal(metric, goal, limit):
    """Try every cut-off, from flagging nothing down."""

    def is_met(y, p, w):
        rate = OF_A_CLASS["predicted_share" if goal == "flagged" else goal](y, p, w)
        return rate <= limit + 1e-12 if goal in ("fpr", "flagged") else rate >= limit - 1e-12

    def oracle(y, s, w):
        met = [s >= cut for cut in [np.inf, *np.unique(s[w > 0])[::-1]] if is_met(y, s >= cut, w)]
        return OF_A_CLASS[metric](y, met[0 if goal == "recall" else -1], w) if met else np.nan

    return _with_both_classes(oracle)


def _ordered_kappa(weights):
    return lambda y, p, w: metrics.cohen_kappa_score(y, p, labels=range(4), weights=weights, sample_weight=w)


OF_A_CLASS = {
    "precision": _of_class(metrics.precision_score),
    "recall": _of_class(metrics.recall_score),
    "f1": _of_class(metrics.f1_score),
    "f2": _of_class(metrics.fbeta_score, beta=2),
    "f0.5": _of_class(metrics.fbeta_score, beta=0.5),
    "specificity": _of_rest(metrics.recall_score),
    "npv": _of_rest(metrics.precision_score),
    "fpr": lambda y, p, w: 1 - _of_rest(metrics.recall_score)(y, p, w),
    "fnr": lambda y, p, w: 1 - _of_class(metrics.recall_score)(y, p, w),
    "jaccard": _jaccard,
    "predicted_share": lambda y, p, w: np.average(p, weights=w) if w.sum() else np.nan,
    "prevalence": lambda y, p, w: np.average(y, weights=w) if w.sum() else np.nan,
    "lr_positive": _likelihood_ratio(0),
    "lr_negative": _likelihood_ratio(1),
    "lift": _lift,
    "youden": lambda y, p, w: OF_A_CLASS["recall"](y, p, w) + OF_A_CLASS["specificity"](y, p, w) - 1,
}
_ALIASES = {"sensitivity": "recall", "tpr": "recall", "ppv": "precision", "tnr": "specificity"}
OF_A_CLASS |= {alias: OF_A_CLASS[name] for alias, name in _ALIASES.items()}
OF_ORDERED_CLASSES = {
    "linear_kappa": _ordered_kappa("linear"),
    "quadratic_kappa": _ordered_kappa("quadratic"),
}
OF_A_MODEL = {
    "hamming_loss": lambda y, p, w: metrics.hamming_loss(y, p, sample_weight=w),
    "accuracy": lambda y, p, w: metrics.accuracy_score(y, p, sample_weight=w),
    "answered": lambda y, p, w: np.average(p != SILENT, weights=w),
    "answered_accuracy": _answered_accuracy,
    "majority_accuracy": _majority,
    "balanced_accuracy": lambda y, p, w: metrics.balanced_accuracy_score(y, p, sample_weight=w),
    "mcc": _mcc,
    "kappa": lambda y, p, w: metrics.cohen_kappa_score(y, p, sample_weight=w),
    "f1_of_macro": _f1_of_macro,
}
OF_SCORES = {
    "roc_auc": lambda y, s, w: (
        metrics.roc_auc_score(y, s, sample_weight=w) if w[y].sum() and w[~y].sum() else np.nan
    ),
    "average_precision": lambda y, s, w: (
        metrics.average_precision_score(y, s, sample_weight=w) if w[y].sum() else np.nan
    ),
    "log_loss": lambda y, s, w: metrics.log_loss(y, s, sample_weight=w, labels=[False, True]),
    "brier": lambda y, s, w: metrics.brier_score_loss(y, s, sample_weight=w, pos_label=True),
    "ece": _ece,
    "ks": _with_both_classes(_ks),
    "roc_auc@fpr=0.3": _partial_auc(0.3),
}


def bucket_of(name):
    """The bucket of a whole number, or of other text, in Python's exact arithmetic."""
    prime, number = 2_038_074_743, int.from_bytes(name.encode()) if isinstance(name, str) else name
    for offset in (907_633_385, 362_436_069):
        number = (number % prime + offset) ** 2 % prime
    return number % 1024
