"""The short cuts on long arrays of scores, against the plain ways."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalframe
from evalframe.metrics import defined, ranking
from evalframe.reporting import html, pdf
from evalframe.stats import compare, evidence
from evalframe.stats.statistics import labels
from evalframe.stats.thresholds import cutoffs
from tests.support.logs import scored

GOALS = [
    {},
    {"metric": "mcc"},
    {"metric": "precision"},
    {"metric": "lr_positive"},
    {"metric": "even_errors"},
    {"miss_cost": 7},
    {"min_recall": 0.8},
    {"min_precision": 0.6, "level": 0.9},
    {"max_flagged": 0.1},
]


@pytest.fixture(autouse=True)
def _a_goal_that_does_not_reward_catches():
    with defined.temporarily():
        evalframe.define_metric("even_errors", "-abs(fp - fn)")
        yield


@pytest.mark.filterwarnings("ignore:No cut-off of .m2.")
@pytest.mark.parametrize("goal", GOALS, ids=str)
def test_skipping_runs_of_cutoffs_changes_no_choice(monkeypatch, goal):
    log = scored(n=4000, skills=(3.0, 1.0, 0.0))
    found = []
    for run, weight in [(run, weight) for weight in (None, "w") for run in (8, 10_000)]:
        monkeypatch.setattr(cutoffs, "_RUN", run)
        found.append(evalframe.evaluate(log, score="score", weight=weight).best_threshold(**goal))
    assert_frame_equal(*found[:2])
    assert_frame_equal(*found[2:])


@given(st.integers(0, 9000), st.sampled_from([10, 6000, 20_000]), st.integers(1, 9000), st.booleans())
def test_searching_long_arrays(held, sought, distinct, in_order):
    rng = np.random.default_rng(0)
    scores, cuts = np.sort(rng.integers(0, distinct, held)) / 2, rng.integers(-1, distinct + 1, sought) / 2
    cuts, side = np.sort(cuts) if in_order else cuts, ranking.Side(scores, {})
    expected = [held - np.searchsorted(scores, cuts, end) for end in ("left", "right")]
    np.testing.assert_array_equal(side.around(cuts), expected)
    np.testing.assert_array_equal(side.at_least_own, held - np.searchsorted(scores, scores))


@pytest.mark.parametrize("options", [{}, {"rank_by": "roc_auc"}])
def test_nothing_is_computed_twice(monkeypatch, options):
    calls = Counter()

    def count(owner, name, key):
        work = getattr(owner, name)

        def counted(*args, **kwargs):
            calls[name, key(*args)] += 1
            return work(*args, **kwargs)

        monkeypatch.setattr(owner, name, counted)

    count(ranking, "_rankings", lambda scores, keys: tuple(keys))
    count(evidence, "choose_cutoffs", lambda tally, goal: goal)
    count(
        labels, "resample", lambda sample, measures, *rest, **_: (id(sample), *measures, *rest[1:2], rest[-1])
    )
    count(compare.Comparer, "tests", lambda own, *pair: (id(own._tally), *own._measures, *pair))
    count(html, "render", lambda name: name)
    count(pdf, "to_pdf", lambda page: None)
    evaluation = evalframe.evaluate(scored(skills=(3.0, 2.0, 1.0)), score="score", id="id")
    for _ in range(2):
        evaluation.verdict(**options)
        evaluation.findings(**options)
    report = evaluation.report(**options)
    for _ in range(2):
        report.to_html()
        report.to_pdf()
    report.to_json()
    assert len({name for name, _ in calls}) == 6
    assert {call: times for call, times in calls.items() if times > 1} == {}
