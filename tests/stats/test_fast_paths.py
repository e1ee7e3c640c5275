"""The short cuts of the statistics, against the plain ways."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, from_dtype
from polars.testing import assert_frame_equal
from scipy import special

import evalframe
from evalframe import doubts
from evalframe.metrics import defined, draws, ranking
from evalframe.metrics.kinds import LabelMetric
from evalframe.metrics.measures import AVERAGES, Measure, measure
from evalframe.metrics.outcomes import label_metrics
from evalframe.metrics.registry import REGISTRY
from evalframe.reporting import html, pdf
from evalframe.schema.spellings import may_repeat
from evalframe.stats import compare, evidence, groups
from evalframe.stats.design.units import largest_design_effect
from evalframe.stats.statistics import labels
from evalframe.stats.statistics.choice import statistic_of
from evalframe.stats.thresholds import cutoffs, recutting
from evalframe.tasks import sample as samples
from evalframe.utils import parallel, sorting
from evalframe.utils.cache import memoized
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


CLASS = st.integers(0, 4)
SCORED_CASES = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(0, 8), st.integers(0, 2), st.integers(0, 3)),
    max_size=40,
)


def scored_log(cases):
    """Two models with tied scores, in three folds that need not have both classes."""
    rows = [(0, 1, 2, 0, 1), (1, 5, 4, 1, 2), *cases]
    wide = pl.DataFrame(rows, ["y_true", "a", "b", "fold", "w"], orient="row").with_row_index("id")
    log = wide.unpivot(
        ["a", "b"], index=["id", "y_true", "fold", "w"], variable_name="model", value_name="score"
    )
    return log.with_columns(score=pl.col("score") / 8, y_pred=(pl.col("score") > 4).cast(int))


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@given(st.lists(st.tuples(CLASS, CLASS | st.none()), min_size=1, max_size=30), st.booleans())
def test_formulas_give_the_same_on_arrays_as_in_a_query(cases, is_ordered):
    """A draw may lack classes that its sample has, so the sample is of a log with a case of every class."""
    cases = [(truth, truth if answer is None and is_ordered else answer) for truth, answer in cases]
    options = {"labels": [*range(5)], "positive": 1, "allow": [*doubts.CODES]}
    options |= {} if is_ordered else {"missing": "abstain"}
    own, whole = (
        evalframe.evaluate(pl.DataFrame(rows, {"y_true": int, "y_pred": int}, orient="row"), **options)._tally
        for rows in (cases, cases + [(at, at) for at in range(5)])
    )
    sample = groups.cases_of(whole, "model").predictions.sample
    drawn = sample.counters[0]((sample.mass - (sample.truth == sample.answers[0]))[None])
    for name, metric in REGISTRY.items():
        if isinstance(metric, LabelMetric) and (is_ordered or not metric.sums):
            for average in (None, *AVERAGES[: 3 * metric.per_class]):
                for each in {(plain := Measure(name, metric, average)), plain.of_true_classes}:
                    expected = label_metrics(own, ["model"], [each])[each.name].fill_null(np.nan).item()
                    found = draws.values_of(sample, [each], drawn).item()
                    assert found == pytest.approx(expected, nan_ok=True), (each.name, average)


@given(SCORED_CASES, st.sampled_from([None, "w"]))
def test_runs_of_negatives_have_the_influence_of_each(cases, weight):
    tally = evalframe.evaluate(scored_log(cases), score="score", weight=weight, allow=[*doubts.CODES])._tally
    for name in ("roc_auc", "average_precision"):
        statistic = statistic_of(groups.cases_of(tally, "a"), measure(name))
        (ranked,) = statistic.cases.rankings.values()
        plain = statistic.influence(ranked, ranked.negatives.scores, False)
        np.testing.assert_allclose(statistic._in_order(ranked, ranked.negatives.scores, False), plain)
        ((units, values, _),) = statistic.influences()
        scores, truth = units.rows["score"].to_numpy(), units.rows["truth"].to_numpy()
        for side in (False, True):
            plain = statistic.influence(ranked, scores[truth == side], side)
            np.testing.assert_allclose(values[truth == side], plain)


@given(
    st.integers(0, 10**6),
    st.integers(2, 300),
    st.floats(0, 3),
    st.floats(0, 2),
    st.sampled_from([{}, {"weight": "w"}, {"count": "w"}, {"repeat": "seed"}]),
)
def test_skill_at_the_largest_design_effect_is_skill_at_the_real_one(seed, clusters, skill, shared, options):
    rng = np.random.default_rng(seed)
    user = np.append([0, 1], rng.integers(0, clusters, 598))
    truth = (user + (rng.random(600) < 0.05)) % 2
    score = special.expit(skill * truth + shared * rng.normal(size=clusters)[user] + rng.normal(size=600) / 9)
    columns = {"y_true": truth, "score": score, "user": user, "w": rng.integers(1, 9, 600)}
    log = pl.DataFrame(columns | {"seed": np.arange(600) % 2})
    tally = evalframe.evaluate(log, score="score", cluster="user", allow=[*doubts.CODES], **options)._tally
    statistic = statistic_of(cases := groups.cases_of(tally, tally.models[0]), measure("roc_auc"))
    assert statistic.design_effect(0.95).at() <= largest_design_effect(cases.cells).at()
    assert statistic.beats_chance(0.95) == (statistic.estimate(0.95).lower > 0.5)


@given(
    st.sampled_from([np.float64, np.float32, np.int64, np.uint64, np.uint8]).flatmap(
        lambda dtype: arrays(dtype, st.integers(1, 40), elements=from_dtype(np.dtype(dtype), allow_nan=False))
    )
)
@example(np.array([1 + 2e-16, 1, -0.0, 0, -0.0, -np.inf, -1e-300, -2e-300, np.inf, 1]))
@example(np.array([2**63 - 1, 1, 0, -(2**63), 1, 2**63 - 2]))
def test_packed_sorting_gives_the_stable_order(values):
    with patch.object(sorting, "_WORTH_PACKING", 1):
        assert sorting.argsort(values).tolist() == np.argsort(values, kind="stable").tolist()


@given(SCORED_CASES, st.sampled_from([None, "w"]))
def test_a_side_is_searched_for_its_own_scores_as_for_any(cases, weight):
    tally = evalframe.evaluate(scored_log(cases), score="score", weight=weight, allow=[*doubts.CODES])._tally
    (ranked,) = groups.cases_of(tally, "a").rankings.values()
    own = ranked.positives.scores
    np.testing.assert_array_equal(ranked.rivals_around(own, True), ranked.negatives.around(own.copy()))


@given(SCORED_CASES, st.sampled_from([None, "w"]), st.sampled_from([0, 1000]))
def test_a_sample_adds_up_its_rows_with_or_without_a_query(cases, weight, most):
    log = scored_log(cases)
    tally = evalframe.evaluate(log, weight=weight, allow=[*doubts.CODES])._tally
    with patch.object(samples, "_WORTH_A_QUERY", most):
        found = samples.sample_of(tally, tally.cells, ["prediction"])
    expected = (
        log.group_by("y_true", "y_pred").agg(pl.sum("w") if weight else pl.len()).sort("y_true", "y_pred")
    )
    labels = (tally.classes.gather(found.codes[each]) for each in (found.truth, *found.answers))
    assert list(zip(*labels, found.mass, strict=True)) == expected.rows()


@given(
    SCORED_CASES,
    st.sampled_from([None, "w"]),
    st.lists(st.integers(0, 9), min_size=6, max_size=6),
    st.sampled_from([9, 1000]),
)
def test_recutting_counts_as_the_rows_would(cases, weight, eighths, block):
    log = scored_log(cases)
    tally = evalframe.evaluate(log, score="score", id="id", weight=weight, allow=[*doubts.CODES])._tally
    cuts = {model: {(at,): eighths[at + 3 * (model == "b")] / 8 for at in range(3)} for model in "ab"}
    expected = Counter()
    for row in log.iter_rows(named=True):
        flagged = row["score"] >= cuts[row["model"]][row["fold"],]
        expected[row["model"], row["y_true"], flagged] += row["w"] if weight else 1
    with patch.object(recutting, "_BLOCK_SCORES", block):
        of_cells = recutting.recut(tally, cuts)
    of_joint = pl.concat(
        tally.joint.select("truth", tally.mass, model=pl.lit(model), flagged=flags)
        for model, flags in recutting.flags_in(tally, tally.joint, cuts)
    )
    for table in (of_cells, of_joint):
        sums = table.group_by("model", "truth", "flagged").agg(pl.sum(tally.mass))
        assert +Counter({row[:3]: row[3] for row in sums.rows()}) == +expected


@settings(max_examples=10)
@given(SCORED_CASES)
def test_scores_in_the_joint_table_change_no_test_of_labels(cases):
    with_scores, without = (
        evalframe.evaluate(scored_log(cases), score=score, id="id", allow=[*doubts.CODES]).compare(
            metrics="mcc"
        )
        for score in ("score", None)
    )
    assert_frame_equal(with_scores, without)


@given(st.lists(st.integers(-20, 20) | st.integers(-(2**63), 2**63 - 1)), st.integers(-(2**31), 2**31))
def test_repeated_numbers_are_found_whether_dense_or_not(numbers, offset):
    numbers = [each + offset * (abs(each) <= 20) for each in numbers]
    assert may_repeat(pl.DataFrame({"id": numbers}, {"id": pl.Int64})) == (len(set(numbers)) < len(numbers))


def test_threads_compute_a_memoized_answer_once():
    calls, owner, both_began = [], Counter(), threading.Barrier(2)

    @memoized
    def answer(_):
        calls.append(1)
        time.sleep(0.05)
        return len(calls)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: (both_began.wait(), answer(owner))[1], range(2))) == [1, 1]


def test_maps_reuse_their_threads_and_may_wait_for_each_other(monkeypatch):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 2)
    monkeypatch.setattr(parallel, "_IDLE_POOLS", [])
    threads = {
        each for _ in range(9) for each in parallel.in_parallel(lambda _: threading.current_thread(), "abc")
    }
    assert len(threads) <= 2
    assert list(parallel.in_parallel(lambda end: sum(parallel.in_parallel(abs, range(end))), range(6))) == [
        0,
        0,
        1,
        3,
        6,
        10,
    ]


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_scale_of_the_weights_changes_no_paired_test_of_scores(scale):
    log = scored(n=300).with_columns(w=1.0 + pl.col("id") % 3)
    plain, scaled = (
        evalframe.evaluate(log.with_columns(pl.col("w") * each), score="score", id="id", weight="w").compare(
            metrics="roc_auc"
        )
        for each in (1, scale)
    )
    assert_frame_equal(plain, scaled)
