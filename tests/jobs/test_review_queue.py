"""A review queue with an audit as a nightly job."""

import polars as pl
import pytest

from tests.support.audits import queue, weighted

pytestmark = pytest.mark.usefixtures("plain_pdfs")
INPUTS = 'prediction = "old"\nmissing = "estimate"\nstrata = "region"'


def recall(log):
    rows = weighted(log, "old", "region").filter(y_true=1)
    return (rows["w"] * rows["old"]).sum() / rows["w"].sum()


def test_gates_judge_the_estimate_and_count_all_rows(site, inbox):
    site.configure(inputs=INPUTS, gate='metric = "recall"\nmin = 0.7\n\n[[gate]]\nmetric = "n"\nmin = 5000')
    log = queue().sort("y_true")
    site.write(1, log.head(3000), "unlabelled.parquet")
    site.write(1, log.tail(3000), "rest.parquet")
    result = site.judge(1)
    assert [(each["value"], each["result"]) for each in result.gates] == [
        (pytest.approx(recall(log)), "below_min"),
        (6000, "passed"),
    ]


def test_a_night_without_its_audit_cannot_pass(site, inbox):
    site.configure(inputs=INPUTS, gate='metric = "recall"\nmin = 0.1')
    site.write(1, queue(audit=0))
    assert site.judge(1).exit_code == 3
    assert "answers “0”" in site.judge(1).messages[0] + " ".join(site.judge(1).problems)


def test_a_subject_counts_no_catches_while_misses_are_unknown(site, inbox):
    site.configure(inputs=INPUTS, gate='metric = "precision"\nmin = 0.5')
    site.write(1, queue(audit=0))
    site.write(2, queue())
    assert site.judge(1).subject.endswith(": 6,000 cases")
    assert site.judge(2).subject.endswith("(estimated)")


def test_a_fall_in_the_estimate_is_caught(site, inbox):
    site.configure(inputs=INPUTS, gate='metric = "recall"\nmax_drop = 0.1')
    for number in range(1, 10):
        log = queue(audit=0.3, seed=number)
        site.write(
            number,
            log
            if number < 9
            else log.with_columns(
                y_true=pl.col("y_true") | ((pl.col("id") % 5 == 0) & (pl.col("old") == 0)).cast(pl.Int64)
            ),
        )
    assert [site.judge(number).status for number in (8, 9)] == ["passed", "failed"]
