"""Each documented limit, from just on either side. The numbers are the docs', and are not imported."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_effectsize

from tests.support.jobs import Site
from tests.support.logs import binary

pytestmark = pytest.mark.usefixtures("plain_pdfs")


@pytest.fixture
def site(tmp_path):
    """It sends no email."""
    return Site(tmp_path)


def recalls(column, cases, **caught):
    return pl.concat(binary(hits, cases - hits, 10, 90, **{column: name}) for name, hits in caught.items())


def results(site, number):
    return {gate["model"]: gate["result"] for gate in site.judge(number).gates}


def p_of_drop(before, after, cases):
    """One-sided, on the arcsine."""
    return stats.norm.sf(proportion_effectsize(before / cases, after / cases) * np.sqrt(cases / 2))


@pytest.mark.parametrize(("tonight", "first", "last"), [(10, 1, 7), (37, 2, 29)])
def test_the_baseline_is_28_periods_that_end_7_ago_or_a_young_jobs_first_7(site, tonight, first, last):
    """Recall rises by 0.002 a night, so a night more or less at either end moves the mean by 0.001."""
    caught = {number: 250 + number for number in range(1, tonight + 1)}
    for number, hits in caught.items():
        site.night(number, caught=hits, cases=500)
    (gate,) = site.judge(tonight).gates
    expected = np.mean([caught[number] / 500 for number in range(first, last + 1)])
    assert gate["baseline"] == pytest.approx(expected, abs=1e-5)


def test_a_value_on_a_floor_or_a_ceiling_passes(site):
    site.configure(gate='metric = "recall"\nmin = 0.7\nmax = 0.9')
    site.write(1, recalls("model", 1000, under=699, floor=700, ceiling=900, over=901))
    expected = {"under": "below_min", "floor": "passed", "ceiling": "passed", "over": "above_max"}
    assert results(site, 1) == expected


def test_a_sure_drop_fails_from_max_drop_on(site):
    site.configure(gate='metric = "recall"\nmax_drop = 0.05')
    site.write(1, recalls("model", 2000, short=1800, exact=1800, risen=1800))
    site.write(2, recalls("model", 2000, short=1701, exact=1700, risen=1950))
    assert results(site, 2) == {"short": "passed", "exact": "dropped", "risen": "passed"}


def test_max_change_is_a_share_of_the_baseline_in_either_direction(site):
    site.configure(gate='metric = "recall"\nmax_change = 0.1')
    tonight = {"far_down": 1439, "down": 1441, "up": 1759, "far_up": 1761}
    site.write(1, recalls("model", 2000, **dict.fromkeys(tonight, 1600)))
    site.write(2, recalls("model", 2000, **tonight))
    assert results(site, 2) == {"far_down": "changed", "down": "passed", "up": "passed", "far_up": "changed"}


@pytest.mark.parametrize(
    ("limit", "sides", "sure", "unsure", "result"),
    [("max_drop", 1, 866, 867, "dropped"), ("max_change", 2, 862, 864, "changed")],
)
def test_a_change_must_be_beyond_noise_at_1_percent(site, limit, sides, sure, unsure, result):
    p_values = {"sure": sides * p_of_drop(900, sure, 1000), "unsure": sides * p_of_drop(900, unsure, 1000)}
    assert p_values["sure"] < 0.01 < p_values["unsure"]
    site.configure(gate=f'metric = "recall"\n{limit} = 0.02')
    site.write(1, recalls("model", 1000, sure=900, unsure=900))
    site.write(2, recalls("model", 1000, sure=sure, unsure=unsure))
    gates = site.judge(2).gates
    assert {gate["model"]: gate["result"] for gate in gates} == {"sure": result, "unsure": "within_noise"}
    assert {gate["model"]: gate["p_value"] for gate in gates} == pytest.approx(p_values, rel=0.02)


def failed_slices(site, number):
    return {gate["slice"]["country"]: gate["result"] for gate in site.judge(number).gates if gate["slice"]}


def test_the_slices_share_that_1_percent(site):
    assert p_of_drop(900, 862, 1000) < 0.01 / 2 < p_of_drop(900, 864, 1000)
    site.configure(gate='metric = "recall"\nmax_drop = 0.02\nby = "country"', inputs='by = "country"')
    site.write(1, recalls("country", 1000, France=900, Spain=900))
    site.write(2, recalls("country", 1000, France=862, Spain=864))
    assert failed_slices(site, 2) == {"France": "dropped"}


def test_the_slices_share_5_percent_for_a_floor(site):
    assert stats.binom.cdf(4, 17, 0.5) < 0.05 / 2 < stats.binom.cdf(10, 32, 0.5)
    site.configure(gate='metric = "recall"\nmin = 0.5\nby = "country"', inputs='by = "country"')
    site.write(1, pl.concat([recalls("country", 17, France=4), recalls("country", 32, Spain=10)]))
    assert failed_slices(site, 1) == {"France": "below_min"}


def test_a_gates_class_is_followed_back_through_the_baseline(site):
    site.configure(gate='metric = "recall"\nlabel = "Cat"\nmax_drop = 0.05', inputs='positive = "dog"')
    for number, caught in enumerate([900, 500], 1):
        answers = ["cat"] * caught + ["dog"] * (1700 - caught) + ["cat"] * 300
        site.write(number, pl.DataFrame({"y_true": ["cat"] * 1000 + ["dog"] * 1000, "y_pred": answers}))
    (gate,) = site.judge(2).gates
    assert (gate["label"], gate["value"], gate["baseline"], gate["result"]) == (
        "cat",
        0.5,
        pytest.approx(0.9),
        "dropped",
    )


def night_of(rows, **columns):
    return binary(10, 0, 0, rows - 10, **columns)


@pytest.mark.parametrize(
    ("usual", "tonight", "rows", "warns"),
    [
        *((1000, 8, rows, rows in (499, 1800)) for rows in (499, 650, 1799, 1800)),
        # No earlier night is of that weekday.
        *((1000, 2, rows, rows == 99) for rows in (99, 100, 9000)),
        # Under half, but within the noise of two counts.
        *((49, 8, rows, rows == 17) for rows in (17, 21)),
    ],
)
def test_the_rows_that_warn(site, usual, tonight, rows, warns):
    site.configure(gate='metric = "recall"\nmin = 0.5')
    site.write(1, night_of(usual))
    site.judge(1)
    site.write(tonight, night_of(rows))
    assert [f"{rows:,} rows" in each and f"{usual:,}" in each for each in site.judge(tonight).warnings] == [
        True
    ] * warns


@pytest.mark.parametrize(
    ("blank", "exit_code", "warnings"), [(50, 0, 0), (51, 0, 1), (500, 0, 1), (501, 3, 0)]
)
def test_the_dropped_rows_of_one_model_that_warn_or_are_bad_data(site, blank, exit_code, warnings):
    site.configure(gate='metric = "recall"\nmin = 0.5', inputs='missing = "drop"')
    rows = [
        night_of(9000, model="whole"),
        night_of(1000 - blank, model="a"),
        binary(0, 0, 0, blank, model="a").drop("y_pred"),
    ]
    site.write(1, pl.concat(rows, how="diagonal"))
    result = site.judge(1)
    assert (result.exit_code, len(result.warnings)) == (exit_code, warnings)
    assert all(f"{blank / 1000:.1%}" in each for each in (*result.warnings, *result.problems))


@pytest.mark.parametrize(
    ("usual", "listed", "warns"), [(100, 99, True), (100, 130, False), (18, 9, True), (18, 12, False)]
)
def test_under_half_the_usual_share_of_truth_warns_beyond_noise(site, usual, listed, warns):
    """The second night has twice the rows. Of 36 expected, 12 is within the noise of two counts."""
    site.configure(
        gate='metric = "recall"\nmin = 0.5', inputs='truth_from = "truth/*.csv"\nid = "id"\ntruth_default = 0'
    )
    (site.folder / "truth").mkdir()
    for number, known in enumerate([usual, listed], 1):
        ids = pl.DataFrame({"id": range(10_000 * number, 10_000 * number + 500 * number)})
        site.write(number, ids.with_columns(y_pred=1))
        ids.head(known).with_columns(y_true=1).write_csv(site.folder / f"truth/{number}.csv")
    assert bool(site.judge(2).warnings) == warns


@pytest.mark.parametrize(
    ("before", "after", "replaced"),
    [
        ("v1", "v2", "v1"),
        ("v1 x", "v2 x", "v1"),
        ("v1 x", "v2", None),
        ("v1", "v2 x", None),
        ("v2", "v2", None),
    ],
)
def test_a_model_replaces_another_if_one_name_went_and_one_came(site, before, after, replaced):
    site.configure(gate='metric = "recall"\nmax_drop = 0.05')
    site.write(1, recalls("model", 1000, **dict.fromkeys(before.split(), 900)))
    site.write(2, recalls("model", 1000, **dict.fromkeys(after.split(), 500)))
    (gate,) = (each for each in site.judge(2).gates if each["model"] == "v2")
    assert gate["baseline_model"] == replaced
    assert gate["result"] == ("dropped" if replaced or before == after else "no_baseline")


@pytest.mark.parametrize(
    ("positives", "negatives", "warns"), [(9, 20, False), (10, 20, True), (0, 80, False), (0, 100, True)]
)
def test_a_slice_without_a_value_warns_if_it_has_10_positives_or_should_have_30(
    site, positives, negatives, warns
):
    """A third of the cases are positive, and nothing in Spain is flagged."""
    site.configure(gate='metric = "precision"\nmin = 0.5\nby = "country"', inputs='by = "country"')
    spain = binary(0, positives, 0, negatives, country="Spain")
    site.write(1, pl.concat([binary(900, 100, 50, 1950, country="France"), spain]))
    assert any("Spain" in each for each in site.judge(1).warnings) == warns
