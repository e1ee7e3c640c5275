"""Short, seeded runs of the simulations in benchmarks/."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import poisson

from benchmarks.simulations import TOPICS

PAGE = (Path(__file__).parents[2] / "docs/simulations.md").read_text(encoding="utf-8")


def published(topic):
    """The figures of each row, as shares."""
    table = PAGE.split(f"## {topic.title}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+) \| [\d,]+ \| (.+) \| at .+ \|$", table, re.M)
    return {name: np.array(re.findall(r"[\d.]+", figures), float) / 100 for name, figures in rows}


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.title)
def test_the_page_has_every_claim(topic):
    assert list(published(topic)) == [claim.name for claim in topic.all]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.title)
def test_each_claim_holds_and_all_together_err_no_more_than_the_page_says(topic):
    # There are over a hundred claims, and none may fail by luck.
    results = {claim: claim.run(claim.quick_logs, chance=0.001) for claim in topic.all}
    assert {claim.name: str(result) for claim, result in results.items() if not result.holds} == {}

    # So one row shows only a gross fault. Their sum shows a doubling.
    rates, found, expected = published(topic), 0, 0
    for claim, result in results.items():
        # The nights of one job fail together, so their count is no Poisson's.
        if not claim.is_ratio and result.draws == claim.quick_logs:
            found += result.draws * claim.faults(result.means).mean()
            expected += result.draws * claim.faults(rates[claim.name]).mean()
    assert found <= poisson.ppf(0.99, expected)
