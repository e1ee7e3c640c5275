"""Accuracy from a judge and a few labels, by evalframe and by ppi-python on the same draws."""

import numpy as np
from ppi_py import ppi_mean_ci

from benchmarks.simulations.few_labels import judged

LOGS = 400
SETTINGS = [
    (0.8, 0.95, 0.7, 300),
    (0.8, 0.98, 0.92, 300),
    (0.8, 0.5, 0.5, 300),
    (0.95, 0.98, 0.7, 300),
    (0.8, 0.95, 0.7, 100),
    (0.8, 0.95, 0.7, 1000),
    (0.97, 0.98, 0.7, 100),
    (0.99, 0.99, 0.8, 300),
]
"""The accuracy, how often the judge passes a right answer and fails a wrong one, and the number of labels."""


def main() -> None:
    print("| accuracy | judge | labels | ppi-python covers | evalframe covers | width over ppi-python's |")
    print("| --- " * 6 + "|")
    for accuracy, passes, fails, labels in SETTINGS:
        rng, bounds = np.random.default_rng(0), []
        for _ in range(LOGS):
            right, judge, evaluation = judged(rng, passes, fails, accuracy, labels)
            theirs = ppi_mean_ci(right[:labels] * 1.0, judge[:labels] * 1.0, judge[labels:] * 1.0, alpha=0.05)
            bounds.append(
                [np.ravel(theirs), evaluation.intervals(metrics="accuracy")["lower", "upper"].row(0)]
            )
        lower, upper = np.array(bounds, float).T
        covers, widths = (
            ((lower <= accuracy) & (accuracy <= upper)).mean(axis=1),
            np.nanmean(upper - lower, axis=1),
        )
        figures = f"{covers[0]:.1%} | {covers[1]:.1%} | {widths[1] / widths[0]:.2f}x"
        print(f"| {accuracy} | {passes} / {fails} | {labels:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
