"""Short, seeded runs of the simulations in benchmarks/."""

import pytest

from benchmarks import simulations


@pytest.mark.parametrize("simulate", [simulations.coverage, simulations.weighted_coverage])
@pytest.mark.parametrize("scenario", simulations.SCENARIOS, ids=lambda scenario: scenario["name"])
def test_intervals_cover(simulate, scenario):
    rates = simulate(scenario, 60)
    assert all(rate.allows(0.92, at_least=True) for rate in rates), rates


@pytest.mark.parametrize(("positives", "separation"), [(10, 3), (100, 1.5)])
def test_score_intervals_cover(positives, separation):
    rates = simulations.score_coverage(positives, separation, 100)
    assert all(rate.allows(0.92, at_least=True) for rate in rates), rates


@pytest.mark.parametrize("support", [[900, 100], [2000, *[100] * 9]])
def test_intervals_are_barely_wider_than_the_bootstrap(support):
    assert simulations.width_over_bootstrap(support, 0.9, 5).max() <= 1.15


@pytest.mark.parametrize(
    ("models", "positives", "basis", "logs"),
    [
        (2, 10, "examples", 100),
        (2, 10, "scores", 150),
        (2, 100, "folds", 100),
        (2, 100, "nothing", 100),
        (10, 100, "examples", 30),
    ],
)
def test_equal_models_are_seldom_told_apart(models, positives, basis, logs):
    assert simulations.named_best([0.7] * models, positives, logs, basis).allows(0.05, at_least=False)


def test_a_real_lead_is_found():
    assert simulations.named_best([0.9, 0.5], 100, 40).share >= 0.9


def test_max_drop_ignores_noise_and_catches_a_fall():
    assert simulations.gate_fails(0.9, 1000).share <= 0.05
    assert simulations.gate_fails(0.6, 100).share >= 0.95
