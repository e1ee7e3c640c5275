"""Takes out each allowance of evalframe/stats/unseen.py in turn, and runs the claim that needs it."""

import math
import sys
import warnings
from unittest import mock

from benchmarks.simulations import TOPICS
from evalframe.stats import unseen

ALLOWANCES = {
    "PRIOR_CASES": (1e-9, "Coverage: 10 positives in 1,000, recall 0.9"),
    "HEAVY_ERRORS": (1e-9, "Coverage: 30 classes, 1,000 rows, weighted"),
    "TINY_CLASS_BIAS": (0, "Coverage: macro F1, at most 0.2 wide, a long tail of 1,000 classes"),
    "CHANGED_CASES": (0, "A wrong pass: recall, with only broken cases, on 140 / 250 / 1,000 positives"),
    "FEW_DISAGREEMENTS": (0, "Scores a margin apart, on a few of 60 / 100 / 160 positives, are `equivalent`"),
    "TINY_CLASS_CASES": (0, "The same, when a hard label has 1 / 2 / 4 cases"),
    "HEAVY": (math.inf, "Coverage: ROC AUC / average precision, 50 positives, negatives sampled 1 in 1,000"),
    "ROC_AUC_TRIALS": (1e9, "Coverage: ROC AUC / average precision, 10 positives, 3 sd apart"),
    "AVERAGE_PRECISION_TRIALS": (1e9, "Coverage: ROC AUC / average precision, 10 positives, 3 sd apart"),
}
"""For each constant, the value that turns it off, and the claim."""


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore")
    claims = {claim.name: claim for topic in TOPICS for claim in topic.all}
    print("| taken out | simulation | logs | result | target |\n| --- | --- | --- | --- | --- |")
    for name in names:
        off, claim = ALLOWANCES[name][0], claims[ALLOWANCES[name][1]]
        logs = claim.logs * (4 if name == "AVERAGE_PRECISION_TRIALS" else 1)  # It misses by little.
        with mock.patch.object(unseen, name, off):
            result = claim.run(logs)
        target = claim.target if result.holds else f"{claim.target} **missed**"
        print(f"| `{name}` | {claim.name} | {logs:,} | {result} | {target} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(ALLOWANCES))
