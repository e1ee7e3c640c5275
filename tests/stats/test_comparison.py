from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from evalframe import InputError, evaluate, from_matrix
from tests.support.logs import scored

LOG = scored(skills=(2.0, 1.6, 1.0))


def first_row(evaluation, metric, **options):
    return evaluation.compare(baseline="m0", metrics=metric, **options).row(0, named=True)


def answers(model):
    return LOG.filter(model=model)["y_pred"].to_numpy()


def test_accuracy_on_paired_examples_is_mcnemars_exact_test():
    truth = LOG.filter(model="m0")["y_true"].to_numpy()
    old, new = answers("m0") == truth, answers("m1") == truth
    table = [[np.sum((old == a) & (new == b)) for b in (True, False)] for a in (True, False)]
    row = first_row(evaluate(LOG, id="id"), "accuracy")
    assert row["p_value"] == pytest.approx(mcnemar(table, exact=True).pvalue, abs=1e-12)
    assert (row["difference"], row["n"]) == (pytest.approx(new.mean() - old.mean()), 600)


def test_the_swap_test_matches_scipys_exact_permutation_test():
    truth, old, new = np.array(
        [[1] * 6 + [0] * 4, [1, 0, 0, 0, 0, 1, 1, 1, 0, 0], [1, 1, 1, 1, 1, 0, 0, 1, 0, 0]]
    )

    def gap(one, other):
        return 2 * (one @ truth) / (one.sum() + 6) - 2 * (other @ truth) / (other.sum() + 6)

    exact = stats.permutation_test((new, old), gap, permutation_type="samples", vectorized=False)
    row = first_row(evaluate({"y_true": truth, "m0": old, "m1": new}, prediction=["m0", "m1"]), "f1")
    assert row["difference"] == pytest.approx(f1_score(truth, new) - f1_score(truth, old))
    assert row["p_value"] == pytest.approx(exact.pvalue, abs=0.025)


def test_folds_get_the_corrected_t_test():
    evaluation = evaluate(LOG)
    f1 = evaluation.summary(by="fold", metrics="f1").pivot("model", index="fold", values="f1")
    plain = stats.ttest_rel(f1["m1"], f1["m0"]).statistic
    corrected = plain * np.sqrt((1 / 5) / (1 / 5 + 1 / 4))
    row = first_row(evaluation, "f1")
    assert (row["p_value"], row["n"]) == (pytest.approx(2 * stats.t.sf(abs(corrected), 4)), 5)


def test_separate_matrices_are_unpaired_and_say_so():
    matrices = {"m0": [[500, 50], [70, 380]], "m1": [[510, 40], [60, 390]]}
    row = first_row(from_matrix(matrices, rows="truth"), "accuracy")
    assert row["p_value"] == pytest.approx(stats.fisher_exact([[900, 100], [880, 120]]).pvalue)
    newcombe = confint_proportions_2indep(900, 1000, 880, 1000, method="newcomb")
    assert (row["lower"], row["upper"]) == pytest.approx(newcombe)
    assert ("unpaired" in row["method"], row["n"]) == (True, 0)


def test_holm_covers_the_pairs_of_each_metric():
    table = evaluate(LOG, id="id").compare(metrics=["accuracy", "mcc"])
    assert table.height == 6
    for pairs in table.partition_by("metric"):
        assert pairs["p_adjusted"].to_list() == pytest.approx(
            multipletests(pairs["p_value"], method="holm")[1]
        )


@pytest.mark.parametrize(("basis", "weight"), list(product([{"id": "id"}, {}, {"fold": None}], [None, "w"])))
def test_identical_models_give_p_1(basis, weight):
    own = LOG.filter(model="m0")
    twins = pl.concat([own, own.with_columns(model=pl.lit("m1"))])
    table = evaluate(twins, score="score", weight=weight, **basis).compare()
    assert table["p_value"].to_list() == pytest.approx([1] * table.height)
    assert table["difference"].abs().max() < 1e-12


def test_only_shared_examples_are_paired():
    evaluation = evaluate(LOG.filter((pl.col("model") != "m1") | (pl.col("id") >= 100)), id="id")
    assert first_row(evaluation, "accuracy")["n"] == 500
    (finding,) = (each for each in evaluation.findings() if each.code == "different_test_sets")
    assert (finding.model, finding.evidence["paired"]) == ("m1", 500)


def test_a_slice_is_compared_on_its_own_rows():
    sliced = evaluate(LOG, id="id", by="region").compare(metrics=["accuracy", "f1"]).filter(region="north")
    alone = evaluate(LOG.filter(region="north"), id="id").compare(metrics=["accuracy", "f1"])
    assert sliced.drop("region").equals(alone)


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"method": "examples"}, "id="),
        ({"method": "folds"}, "fold="),
        ({"baseline": "m9"}, "'m0', 'm1', 'm2'"),
    ],
)
def test_refusals_name_the_fix(options, fix):
    with pytest.raises(InputError, match=fix):
        evaluate(LOG, fold=None).compare(**options)
