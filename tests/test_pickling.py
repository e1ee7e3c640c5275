"""Results come back from worker processes and go to joblib.dump, so they must pickle after use."""

import pickle

import pytest

from evalframe import define_metric, evaluate
from evalframe.metrics import defined
from tests.support.logs import scored


def copied(result):
    return pickle.loads(pickle.dumps(result))


@pytest.fixture
def evaluation():
    return evaluate(scored(), score="score", id="id")


def test_a_check_says_the_same_once_unpickled(evaluation):
    check = evaluation.check(*evaluation.models[:2])
    assert (copied(check).to_json(), copied(check).to_markdown()) == (check.to_json(), check.to_markdown())


def test_a_report_renders_where_its_metric_was_never_defined(evaluation):
    with defined.temporarily():
        define_metric("profit", "40 * tp - 3 * fp")
        report = evaluation.report(rank_by="profit", language="ko", names={1: "사기"})
        stored = pickle.dumps(report)
        expected = report.to_html(), report.to_json(), report.figures(), report.verdict
    other = copied(pickle.loads(stored))
    assert (other.to_html(), other.to_json(), other.figures(), other.verdict) == expected
