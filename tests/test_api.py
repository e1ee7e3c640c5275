"""The promise to programs. A line here may gain a name; it never loses or changes one."""

import dataclasses
import inspect
import json
import pickle
import subprocess
import sys
from functools import reduce

import pytest

import evalframe
from evalframe.decisions.findings import RULES
from evalframe.jobs.run import _EXIT_CODES
from tests.support.logs import scored

SIGNATURES = {
    "evaluate": "data, y_pred=None, *, truth=AUTO, prediction=AUTO, correct=None, model=AUTO, "
    "fold=AUTO, repeat=AUTO, id=None, weight=None, count=None, cluster=AUTO, strata=(), positive=None, "
    "labels=None, missing='raise', abstain=(), "
    "separator=None, score=None, threshold=None, score_bins=False, by=(), explore=(), time=None, "
    "every='day', truth_from=None, truth_table=None, truth_default=None, truth_time=None, table=None, "
    "encoding='utf-8', sheet=None, allow=()",
    "plan_audit": "data, rows, *, prediction=AUTO, model=AUTO, repeat=AUTO, id=None, strata=(), by=(), "
    "positive=None, labels=None, score=None, threshold=None, table=None, encoding='utf-8', sheet=None, "
    "allow=(), seed=0",
    "from_matrix": "matrix, *, rows, labels=None, positive=None",
    "define_metric": "name, expression, *, higher_is_better=True",
    "merge": "evaluations, *, allow=()",
    "load": "path, *, key=None",
    "split": "data, *, test=0.2, validation=0.1, stratify=None, group=None, seed=0",
    "assign_folds": "data, *, k=5, stratify=None, group=None, seed=0",
    "cross_predict": "models, data, *, target, features=None, k=5, repeats=1, group=None, seed=0",
    "run_job": "path, *, as_of=None, dry_run=False, resend=False",
    "send_report": "report, *, to, sender, host, port=None, security='starttls', username=None, "
    "password=None, subject=None, ca_file=None, token=None",
    "Evaluation.summary": "self, *, by=None, metrics=None, miss_cost=None",
    "Evaluation.per_class": "self, *, by=None, metrics=None",
    "Evaluation.confusion": "self, *, by=None",
    "Evaluation.matrix": "self, model=None",
    "Evaluation.fold_summary": "self, *, by=None, metrics=None, miss_cost=None",
    "Evaluation.intervals": "self, *, by=None, metrics=None, level=0.95, per_class=False, seed=0, "
    "miss_cost=None",
    "Evaluation.compare": "self, *, baseline=None, by=None, metrics=None, method='auto', level=0.95, seed=0, "
    "miss_cost=None",
    "Evaluation.thresholds": "self, *, by=None",
    "Evaluation.best_threshold": "self, *, metric=None, miss_cost=None, min_recall=None, min_precision=None, "
    "min_specificity=None, max_flagged=None, level=None",
    "Evaluation.calibration": "self, *, by=None, bins=10, strategy='uniform', level=0.95",
    **{
        f"Evaluation.{name}": "self, *, rank_by=None, miss_cost=None, margin=None, tune=None, "
        "planned_cases=None"
        for name in ("findings", "verdict", "leaderboard")
    },
    "Evaluation.report": "self, path=None, *, title=None, rank_by=None, miss_cost=None, template=None, "
    "margin=None, tune=None, language='en', names=None, planned_cases=None",
    "Evaluation.check": "self, candidate, baseline, *, metrics=None, margin=0.01, by=None, "
    "planned_cases=None, miss_cost=None",
    "Evaluation.errors": "self, log=None, model=None, *, baseline=None, limit=None",
    "Evaluation.to_dict": "self, model=None, *, metrics=None, miss_cost=None",
    "Evaluation.plot": "self, name='front', *, rank_by=None, miss_cost=None, tune=None, language='en', "
    "names=None",
    "Figure.save": "self, path",
    "Figure.to_svg": "self",
    "Evaluation.weak_slices": "self, *, limit=10",
    "Evaluation.at_prevalence": "self, share",
    "Evaluation.gaps": "self, column, *, metrics=None, level=0.95",
    **{f"Check.to_{form}": "self" for form in ("markdown", "json")},
    "Evaluation.save": "self, path, *, key=None",
    "Report.save": "self, path",
    **{f"Report.to_{form}": "self" for form in ("html", "pdf", "json", "text")},
}
FIELDS = {
    "Finding": "code severity model label group evidence message",
    "Verdict": "kind model runner_up threshold message cases_needed contenders",
    "JobResult": "job period status exit_code subject messages problems gates files delivery "
    "recipients corrected warnings",
}
COLUMNS = {
    "summary": "model n accuracy majority_accuracy balanced_accuracy macro_precision macro_recall macro_f1 "
    "weighted_f1 mcc kappa precision recall specificity f1 roc_auc average_precision",
    "per_class": "model label support tp fp fn tn precision recall specificity f1",
    "confusion": "model truth prediction n",
    "fold_summary": "model metric mean std min max folds pooled",
    "intervals": "model metric estimate lower upper method",
    "compare": "model baseline metric difference lower upper p_value p_adjusted method n",
    "leaderboard": "rank model threshold value lower upper difference p_adjusted contender",
    "thresholds": "model threshold tp fp fn tn precision recall fpr",
    "best_threshold": "model threshold tp fp fn tn held_out",
    "calibration": "model lower upper n mean_score positive_rate rate_lower rate_upper",
}
CODES = (
    "imbalanced no_better_than_majority class_never_found accuracy_misranks metrics_disagree "
    "different_test_sets few_examples fold_missing_class rows_dropped labels_look_alike weak_slice "
    "better_threshold answers_outside_classes truth_joined no_better_than_no_tags tags_left_out "
    "tags_invented truth_estimated trend"
)


def test_names():
    others = (
        "AUTO __version__ EvalframeError InputError UsageError RenderError DeliveryError EvalframeWarning"
    )
    assert set(evalframe.__all__) == {*others.split(), *FIELDS, *(name.split(".")[0] for name in SIGNATURES)}
    assert all(hasattr(evalframe, name) for name in evalframe.__all__)
    assert issubclass(evalframe.InputError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    parameters = inspect.signature(reduce(getattr, name.split("."), evalframe)).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert str(bare) == f"({SIGNATURES[name]})"


def test_fields_columns_and_codes():
    for name, fields in FIELDS.items():
        assert [each.name for each in dataclasses.fields(getattr(evalframe, name))] == fields.split()
    evaluation = evalframe.evaluate(scored(), score="score")
    for table, columns in COLUMNS.items():
        assert getattr(evaluation, table)().columns == columns.split()
    assert (evaluation.models, evaluation.labels, evaluation.positive) == (["m0", "m1"], [0, 1], 1)
    keys = "evalframe title text rank_by miss_cost positive approximate verdict findings "
    keys += "summary per_class fold_summary margin tune cluster planned_cases leaderboard"
    assert list(json.loads(evaluation.report().to_json())) == keys.split()
    assert set(RULES) == set(CODES.split())
    assert _EXIT_CODES == {"passed": 0, "failed": 1, "no_data": 3, "bad_data": 3, "error": 4, "locked": 75}


def test_importing_and_counting_load_no_heavy_library():
    heavy = {"weasyprint", "scipy", "pydantic", "jinja2", "sklearn", "narwhals", "pandas", "rich"}
    program = (
        "import evalframe, sys; evalframe.evaluate({'y': [1], 'pred': [1]}).summary(); print(*sys.modules)"
    )
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


FORKED = """
import multiprocessing, sys
import polars as pl

def shard(_):
    import evalframe
    try:
        return evalframe.evaluate({"y_true": [0, 1] * 40, "y_pred": [0, 1] * 40}).verdict().kind
    except evalframe.EvalframeError as error:
        return str(error)

if sys.argv[1] == "used":
    pl.LazyFrame({"a": [2, 1]}).sort("a").collect()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(shard, [0]).get(60))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("polars", "answer"), [("used", "spawn"), ("unused", "only_model")])
def test_a_forked_worker_answers_or_says_why_it_cannot(polars, answer):
    assert answer in subprocess.check_output([sys.executable, "-c", FORKED, polars], text=True)


def test_an_evaluation_pickles_after_use():
    evaluation = evalframe.evaluate(scored(), score="score", id="id")
    verdict = evaluation.verdict()
    assert pickle.loads(pickle.dumps(evaluation)).verdict() == verdict


def test_the_same_call_gives_the_same_seeded_interval():
    log = scored(n=300)
    tables = [evalframe.evaluate(log).at_prevalence(0.9).intervals(metrics="macro_f1") for _ in range(20)]
    assert len({tuple(each["lower"].round(9)) for each in tables}) == 1


def test_weights_and_margins_within_rounding_error_are_refused():
    with pytest.raises(evalframe.InputError, match="Divide them all"):
        evalframe.evaluate(scored().with_columns(w=1e-170), weight="w")
    with pytest.raises(evalframe.UsageError, match="rounding error"):
        evalframe.evaluate(scored()).verdict(margin=1e-200)
