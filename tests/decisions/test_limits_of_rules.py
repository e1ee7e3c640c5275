"""The limits of the rules, from just on either side. Each is written out here, so that a change fails."""

from itertools import count

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from evalframe import evaluate, from_matrix
from evalframe.decisions.criteria import Criteria
from evalframe.decisions.leaderboard import rank_models
from evalframe.decisions.pairwise import against_rivals
from tests.support.logs import binary


def codes(evaluation, **criteria):
    return {each.code for each in evaluation.findings(**criteria)}


def counted(names, rows, **options):
    """Each row ends with the number of cases that it stands for."""
    log = pl.DataFrame(rows, [*names.split(), "times"], orient="row")
    return evaluate(log, count="times", **options)


def of_recalls(**models):
    """Each model is its negatives, its positives, and the share that it gets right of either."""
    matrices = {}
    for model, (negatives, positives, share) in models.items():
        tn, tp = round(share * negatives), round(share * positives)
        matrices[model] = [[tn, negatives - tn], [positives - tp, tp]]
    return from_matrix(matrices, rows="truth")


def p_of(won, lost):
    return mcnemar([[0, won], [lost, 0]], exact=True).pvalue


def split_with_p(low, high):
    """The fewest cases that only one model gets right, as won and lost, whose p-value is in the range."""
    for lost in count():
        won = lost + np.arange(1, 100)
        p_values = 2 * stats.binom.cdf(lost, won + lost, 0.5)
        if (fits := won[(low < p_values) & (p_values < high)]).size:
            return int(fits[0]), lost


def answers(wins, lost=0, cases=400):
    """Against each rival, `leader` alone is right on so many cases, and alone wrong on `lost`."""
    case = np.arange(cases)
    wrong = {"leader": case >= cases - lost} | {f"rival{at}": case < won for at, won in enumerate(wins)}
    return pl.DataFrame({"y_true": case % 2} | {model: (case + rows) % 2 for model, rows in wrong.items()})


def field(wins, lost=0):
    log = answers(wins, lost)
    return evaluate(log, prediction=log.columns[1:])


# The verdict


@pytest.mark.parametrize(
    ("wins", "kind"),
    [
        ((6,), "best"),
        ((6, 6), "too_close"),
        ((6, 7), "best"),  # Bonferroni's adjustment would refuse it.
        ((7, 7, 7), "best"),
        ((7, 7, 7, 7), "too_close"),
        ((6, 6, 12), "too_close"),
    ],
)
def test_the_leader_must_win_after_holms_adjustment(wins, kind):
    raw = [p_of(won, 0) for won in wins]
    rejected, adjusted, *_ = multipletests(raw, 0.05, "holm")
    assert max(raw) < 0.05
    assert rejected.all() == (kind == "best")

    evaluation = field(wins)
    verdict = evaluation.verdict(rank_by="accuracy")
    assert (verdict.kind, verdict.model) == (kind, "leader")
    pairwise_tests = sorted(
        against_rivals(rank_models(evaluation._tally, Criteria("accuracy"))),
        key=lambda pairwise: pairwise.rival,
    )
    assert [pairwise.p_adjusted for pairwise in pairwise_tests] == pytest.approx(adjusted)
    assert [pairwise.won for pairwise in pairwise_tests] == rejected.tolist()
    table = evaluation.compare(baseline="leader", metrics="accuracy").sort("model")
    assert table["p_adjusted"].to_list() == pytest.approx(adjusted)


@pytest.mark.parametrize(("p_range", "kind"), [((0.049, 0.05), "best"), ((0.05, 0.051), "too_close")])
def test_a_lead_is_shown_at_5_percent(p_range, kind):
    won, lost = split_with_p(*p_range)
    assert field([won], lost).verdict(rank_by="accuracy").kind == kind


@pytest.mark.parametrize(("allows_for", "kind"), [(39, "too_close"), (40, "best")])
def test_the_adjustment_is_for_every_rival(allows_for, kind):
    won, lost = split_with_p(0.05 / (allows_for + 1), 0.05 / allows_for)
    assert field([won] * 40, lost).verdict(rank_by="accuracy").kind == kind


@pytest.mark.parametrize(("positives", "kind"), [(9, "too_few"), (10, "only_model")])
def test_a_verdict_needs_10_cases_outside_the_commonest_class(positives, kind):
    assert evaluate(binary(positives, 0, 0, 200)).verdict().kind == kind


@pytest.mark.parametrize(
    ("z", "models", "is_shown"), [(1.8, 1, False), (2.1, 1, True), (2.1, 2, False), (2.4, 2, True)]
)
def test_skill_is_shown_at_5_percent_shared_among_the_models(z, models, is_shown):
    assert (2 * stats.norm.sf(z) < 0.05 / models) == is_shown
    # A guess on 40,000 cases has a standard error of 0.0025.
    evaluation = of_recalls(**dict.fromkeys("ab"[:models], (20_000, 20_000, 0.5 + 0.0025 * z)))
    assert (evaluation.verdict(rank_by="balanced_accuracy").kind != "no_skill") == is_shown


@pytest.mark.parametrize(
    ("criteria", "margin"), [({"rank_by": "accuracy"}, 0.01), ({"miss_cost": 1}, 0.05 * 0.18)]
)
def test_without_a_margin_a_point_settles_it_or_5_percent_of_a_cost(criteria, margin):
    evaluation = of_recalls(a=(500, 500, 0.82), b=(500, 500, 0.81))
    narrower, same, wider = (
        evaluation.verdict(**criteria, margin=margin * factor).cases_needed for factor in (0.9, 1, 1.1)
    )
    assert narrower > evaluation.verdict(**criteria).cases_needed == same > wider


# Different ground. The lead is too wide for any of these differences to explain it.


@pytest.mark.parametrize(
    ("share", "rival_share", "kind"),
    [
        (0.3, 0.349, "best"),
        (0.3, 0.351, "not_comparable"),
        (0.02, 0.0298, "best"),
        (0.02, 0.0302, "not_comparable"),
    ],
)
def test_a_class_may_differ_by_under_5_points_and_under_half_as_much_again(share, rival_share, kind):
    ours, theirs = (round(100_000 * each) for each in (share, rival_share))
    evaluation = of_recalls(a=(100_000 - ours, ours, 0.9), b=(100_000 - theirs, theirs, 0.7))
    assert evaluation.verdict(rank_by="balanced_accuracy").kind == kind


@pytest.mark.parametrize(("positives", "kind"), [(236, "best"), (238, "not_comparable")])
def test_a_class_must_differ_beyond_noise_at_1_percent(positives, kind):
    assert (stats.fisher_exact([[200, 200], [400 - positives, positives]]).pvalue > 0.01) == (kind == "best")
    evaluation = of_recalls(a=(200, 200, 0.95), b=(400 - positives, positives, 0.7))
    assert evaluation.verdict(rank_by="balanced_accuracy").kind == kind


@pytest.mark.parametrize(("dropped", "kind"), [(199, "best"), (201, "not_comparable")])
def test_one_model_may_lose_under_2_points_more_of_its_rows(dropped, kind):
    """Of 10,000 in each class."""
    rows = []
    for truth in (0, 1):
        rows += [("a", truth, truth, 9000 - dropped), ("a", truth, 1 - truth, 1000)]
        rows += [("a", truth, None, dropped), ("b", truth, truth, 7000), ("b", truth, 1 - truth, 3000)]
    assert counted("model y_true y_pred", rows, missing="drop").verdict().kind == kind


@pytest.mark.parametrize(
    ("cases", "shared", "paired"), [(400, 99, 0), (400, 100, 100), (120, 59, 0), (120, 60, 60)]
)
def test_models_are_paired_on_100_examples_or_half_of_theirs(cases, shared, paired):
    ids = {"a": np.arange(cases), "b": np.arange(cases) + cases - shared}
    log = pl.concat(
        pl.DataFrame({"model": model, "id": own, "y_true": own % 2, "y_pred": (own + (own % 7 == 0)) % 2})
        for model, own in ids.items()
    )
    assert (evaluate(log, id="id").compare(metrics="accuracy")["n"].item() or 0) == paired


@pytest.mark.parametrize(("positives", "shared", "is_paired"), [(10, 4, False), (10, 5, True), (9, 0, True)])
def test_pairs_must_hold_5_cases_of_a_class_that_has_10(positives, shared, is_paired):
    log = binary(positives - 1, 1, 10, 190).with_row_index("id").cast({"id": int})
    other = log.with_columns(pl.col("id") + 1000 * pl.col("id").is_between(shared, positives - 1))
    table = evaluate({"a": log, "b": other}, id="id").compare(metrics="accuracy")
    assert bool(table["n"].item()) == is_paired


@pytest.mark.parametrize(("users", "kind"), [(4, "too_few"), (40, "too_close")])
def test_a_close_call_needs_10_clusters_of_the_rarer_class(users, kind):
    cells = [(1, 1, 1, users), (1, 0, 1, 1), (1, 1, 0, 1), (0, 0, 0, 200)]
    rows = [(f"{at} {user}", *cell, 20) for at, (*cell, many) in enumerate(cells) for user in range(many)]
    assert counted("user y_true a b", rows, prediction=["a", "b"], cluster="user").verdict().kind == kind


# Moving a cut-off


def assert_moves(evaluation, moves):
    assert evaluation.best_threshold(metric="accuracy")["threshold"].item() == 0.4
    assert evaluation.verdict(rank_by="accuracy").threshold == (0.4 if moves else None)
    assert ("better_threshold" in codes(evaluation, rank_by="accuracy")) == moves


@pytest.mark.parametrize(("mended", "moves"), [(299, False), (301, True)])
def test_a_cut_off_moves_to_close_3_percent_of_the_gap_to_perfect(mended, moves):
    """Of 10,000 errors, a cut-off of 0.4 mends so many, and makes none."""
    rows = [(1, 0.9, 40_000), (1, 0.4, mended), (1, 0.1, 5000 - mended), (0, 0.9, 5000), (0, 0.1, 40_000)]
    assert_moves(counted("y_true score", rows, score="score"), moves)


@pytest.mark.parametrize(
    ("folds", "gain", "moves"), [(1, 38, False), (1, 42, True), (2, 16, False), (2, 24, True)]
)
def test_a_cut_off_moves_for_two_standard_errors_or_one_if_held_out(folds, gain, moves):
    """400 cases change sides, so the standard error of the gain is 20."""
    cells = [(1, 0.9, 1000), (1, 0.4, 200 + gain // 2), (0, 0.4, 200 - gain // 2), (0, 0.1, 1000)]
    rows = [(fold, truth, score, cases // folds) for truth, score, cases in cells for fold in range(folds)]
    assert_moves(counted(f"{'fold' if folds > 1 else 'batch'} y_true score", rows, score="score"), moves)


@pytest.mark.parametrize(("gain", "moves"), [(38, False), (42, True)])
def test_only_the_cases_that_change_sides_are_the_noise_of_a_move(gain, moves):
    cells = [(1, 0.9, 1000), (1, 0.4, 200 + gain // 2), (0, 0.4, 200 - gain // 2), (0, 0.1, 1000)]
    assert_moves(counted("y_true score", [*cells, (0, 0.9, 300), (1, 0.1, 300)], score="score"), moves)


# Findings


@pytest.mark.parametrize(("days", "is_told"), [(5, False), (6, True)])
def test_a_trend_needs_6_periods(days, is_told):
    rows = [
        (f"2026-03-0{day + 1}", truth, truth ^ is_wrong, 100 * (day + 1) if is_wrong else 1900 - 100 * day)
        for day in range(days)
        for truth in (0, 1)
        for is_wrong in (0, 1)
    ]
    assert ("trend" in codes(counted("day y_true y_pred", rows, time="day"))) == is_told


@pytest.mark.parametrize(
    ("elsewhere", "rate", "is_weak"),
    [(0.1, 0.1199, False), (0.1, 0.1201, True), (0.005, 0.0099, False), (0.005, 0.0101, True)],
)
def test_a_slice_is_weak_at_2_points_more_errors_or_twice_as_many(elsewhere, rate, is_weak):
    """The cases are so many that every one of these gaps is far beyond noise."""
    rows = []
    for site, cases, share in (("small", 100_000, rate), ("large", 300_000, elsewhere)):
        errors = round(cases * share)
        for truth in (0, 1):
            rows += [(site, truth, truth, cases - errors), (site, truth, 1 - truth, errors)]
    evaluation = counted("site y_true y_pred", rows, by="site")
    groups = [each.group for each in evaluation.findings() if each.code == "weak_slice"]
    assert groups == [{"site": "small"}] * is_weak
    assert evaluation.weak_slices().height == is_weak


@pytest.mark.parametrize(("positives", "is_few"), [(29, True), (30, False)])
def test_under_30_cases_of_a_class_are_few(positives, is_few):
    assert ("few_examples" in codes(evaluate(binary(positives - 5, 5, 5, 75)))) == is_few


@pytest.mark.parametrize(("negatives", "is_imbalanced"), [(300, False), (301, True)])
def test_a_class_over_3_times_another_is_an_imbalance(negatives, is_imbalanced):
    assert ("imbalanced" in codes(evaluate(binary(90, 10, 10, negatives - 10)))) == is_imbalanced


@pytest.mark.parametrize(("invented", "is_told"), [(20, False), (21, True)])
def test_over_2_percent_of_tags_that_no_case_has_are_told(invented, is_told):
    truth = [["cat"], ["dog"]] * 500
    log = pl.DataFrame({"y_true": truth, "y_pred": [["yeti"]] * invented + truth[invented:]})
    assert ("tags_invented" in codes(evaluate(log))) == is_told


# The release check


@pytest.mark.parametrize(("p_range", "outcome"), [((0.049, 0.05), "fail"), ((0.05, 0.051), "unsure")])
def test_a_release_fails_at_5_percent(p_range, outcome):
    broken, fixed = split_with_p(*p_range)
    assert field([broken], fixed).check("rival0", "leader", metrics="accuracy").outcome == outcome


@pytest.mark.parametrize(("p_range", "fails"), [((0.012, 0.0125), True), ((0.0125, 0.013), False)])
def test_a_slice_fails_a_release_at_half_of_that_shared_among_the_slices(p_range, fails):
    broken, fixed = split_with_p(*p_range)
    sites = {"worse": answers([broken], fixed), "better": answers([0], 100)}
    log = pl.concat(rows.with_columns(site=pl.lit(site)) for site, rows in sites.items())
    evaluation = evaluate(log, prediction=["leader", "rival0"], by="site")
    check = evaluation.check("rival0", "leader", metrics="accuracy")
    assert check.outcome == ("fail" if fails else "pass")
    assert check.table.filter(outcome="fail")["site"].to_list() == ["worse"] * fails


@pytest.mark.parametrize(("broken", "outcome"), [(100, "unsure"), (101, "fail")])
def test_a_release_fails_for_a_drop_of_over_a_point(broken, outcome):
    evaluation = evaluate(answers([broken], cases=10_000), prediction=["leader", "rival0"])
    assert evaluation.check("rival0", "leader", metrics="accuracy").outcome == outcome
