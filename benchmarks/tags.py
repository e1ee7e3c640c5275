"""The default metrics of a multilabel log."""

from pathlib import Path

import polars as pl

from benchmarks.harness import Prepared


def evalframe(path: Path) -> Prepared:
    from evalframe import evaluate

    log, options = pl.read_parquet(path), {}
    if "y_true" not in log.columns:
        options = {
            role: {name.partition("_")[2]: name for name in log.columns if name.startswith(role)}
            for role in ("truth", "prediction")
        }
    return lambda: evaluate(log, **options).summary(), lambda table: sum(table.row(0)[2:])


def scikit_learn(path: Path, sparse: bool = False) -> Prepared:
    from sklearn.metrics import accuracy_score, f1_score, hamming_loss
    from sklearn.preprocessing import MultiLabelBinarizer

    log = pl.read_parquet(path)
    if are_lists := "y_true" in log.columns:
        sides = [column.to_list() for column in log]
    else:
        sides = [
            log.select(pl.selectors.starts_with(role)).to_numpy(order="c") for role in ("truth", "prediction")
        ]

    def work():
        truth, answers = sides
        if are_lists:
            truth = (binarizer := MultiLabelBinarizer(sparse_output=sparse)).fit_transform(truth)
            answers = binarizer.transform(answers)
        averages = (f1_score(truth, answers, average=each) for each in ("micro", "macro", "weighted"))
        return accuracy_score(truth, answers), hamming_loss(truth, answers), *averages

    return work, sum
