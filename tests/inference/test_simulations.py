"""Short, seeded runs of the simulations in benchmarks/."""

import pytest

from benchmarks.simulations import TOPICS

CLAIMS = {f"{topic.title}: {claim.name}": claim for topic in TOPICS for claim in topic.all}


@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_holds(name):
    claim = CLAIMS[name]
    # There are over a hundred claims, and none may fail by luck.
    result = claim.run(claim.quick_logs, chance=0.001)
    assert result.holds, f"{result}, and the target is {claim.target}"
