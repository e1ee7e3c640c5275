"""Estimates and audits are the same on every engine."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalframe import InputError, evaluate, plan_audit
from tests.support.audits import fully_labelled, long, queue

WIDE = {"prediction": ["new", "old"], "score": ["p_new", "p_old"]}
LAYOUTS = {"wide": (lambda log: log, WIDE), "long": (long, {"id": "id", "score": "p"})}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_estimate_is_the_same(layout, remote):
    shape, options = LAYOUTS[layout]
    log, options = shape(queue(rows=3000)), options | {"strata": "region", "missing": "estimate"}
    expected = evaluate(log, **options).summary()
    assert_frame_equal(evaluate(remote(log), **options).summary(), expected)


def test_a_dropped_queue_is_refused(load):
    with pytest.raises(InputError, match="selective_labels"):
        evaluate(load(queue(rows=3000)), prediction="old", missing="drop")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_audit_has_the_same_strata_and_the_logs_own_rows(layout, remote):
    shape, options = LAYOUTS[layout]
    log = shape(fully_labelled(3000).with_columns(pl.when(pl.col("id") % 3 > 0).then("region")))
    expected = plan_audit(log, 400, strata="region", **options)
    todo = plan_audit(remote(log), 400, strata="region", **options)
    assert sorted(todo["stratum", "weight"].rows()) == sorted(expected["stratum", "weight"].rows())
    assert todo.join(log, log.columns, "anti", nulls_equal=True).is_empty()
    assert todo["id"].n_unique() == 400
