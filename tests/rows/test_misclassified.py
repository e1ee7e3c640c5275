"""`errors` returns the rows that were counted as wrong, on every engine."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import evalframe
from evalframe import InputError, UsageError, evaluate
from evalframe.doubts import CODES

SPELLINGS = {0: ["0", "0.0", " 0", "false", "False"], 1: ["1", "1.0", "1 ", "true", "TRUE"]}
TAGS = "abc"
MODELS = ("old", "new")


def fetched(rows):
    return (
        rows
        if isinstance(rows, pl.DataFrame)
        else pl.DataFrame(rows.toArrow() if hasattr(rows, "toArrow") else rows)
    )


@st.composite
def untidy_logs(draw):
    """A long log, its keywords, and by model whether each id is wrong, or None if it is not counted."""
    kind = draw(st.sampled_from(["labels", "cut", "cut anew", "abstain", "tags"]))
    is_joined, size = draw(st.booleans()), draw(st.integers(3, 12))
    values = st.frozensets(st.sampled_from(TAGS), min_size=1) if kind == "tags" else st.integers(0, 1)

    def spelled(value):
        if kind == "tags":
            return draw(st.sampled_from(["|", " | "])).join(draw(st.permutations(sorted(value))))
        return draw(st.sampled_from(SPELLINGS[value]))

    # In text of tags, a blank means none.
    known = size if kind == "tags" and not is_joined else 2
    truths = [draw(values) if at < known else draw(st.none() | values) for at in range(size)]
    texts = [None if each is None else spelled(each) for each in truths]
    cuts = {"cut": {"old": 0.3, "new": 0.6}, "cut anew": {"new": 0.6}}.get(kind, {})
    rows, wrong = [], {model: {} for model in MODELS}
    for model in MODELS:
        for at, truth in enumerate(truths):
            answer, score = draw(values), draw(st.sampled_from([0.1, 0.3, 0.45, 0.6, 0.9]))
            text = spelled(answer)
            if kind == "abstain" and draw(st.booleans()):
                answer, text = None, draw(st.sampled_from(["unsure", " Unsure"]))
            answer = int(score >= cuts[model]) if model in cuts else answer
            wrong[model][at] = None if truth is None else answer != truth
            rows.append({"model": model, "id": at, "y_true": texts[at], "y_pred": text, "a score": score})
    log = pl.DataFrame(rows)
    keywords = {"id": "id", "missing": "drop", "allow": CODES} | {
        "labels": {},
        "cut": {"score": "a score", "threshold": cuts, "prediction": None},
        "cut anew": {"score": "a score", "threshold": cuts},
        "abstain": {"abstain": "unsure"},
        "tags": {"separator": "|", "labels": list(TAGS)},
    }[kind]
    if is_joined:
        keywords["truth_from"] = log.filter(model="old").select("id", "y_true").drop_nulls().reverse()
        log = log.drop("y_true")
    return log, keywords, wrong


def test_the_rows_are_exactly_those_that_are_wrong(load, request):
    examples = {"spark": 4, "postgres": 10, "sqlite": 10}.get(request.node.callspec.id, 25)

    @settings(max_examples=examples, deadline=None, suppress_health_check=list(HealthCheck))
    @given(untidy_logs())
    def check(case):
        table, keywords, wrong = case
        evaluation = evaluate(log := load(table), **keywords)
        rows = fetched(evaluation.errors(log, "new"))
        assert sorted(rows["id"]) == [at for at, is_wrong in wrong["new"].items() if is_wrong]
        assert (
            rows.select(table.columns)
            .sort("id")
            .equals(table.filter(pl.col("id").is_in(rows["id"].implode()), model="new"))
        )
        summary = evaluation.summary(metrics="accuracy").row(by_predicate=pl.col("model") == "new")
        assert rows.height == round(summary[1] * (1 - summary[2]))
        broken = fetched(evaluation.errors(log, "new", baseline="old"))
        assert sorted(broken["id"]) == [at for at in sorted(rows["id"]) if not wrong["old"][at]]
        assert broken.height == evaluation.check("new", "old").broken

    check()


RNG = np.random.default_rng(1)
TRUTH = RNG.binomial(1, 0.3, 300)
WIDE = pl.DataFrame(
    {"a.b": np.arange(300), "y_true": TRUTH, "^x$": "text"}
    | {name: 1 / (1 + np.exp(1 - RNG.normal(2 * TRUTH))) for name in MODELS}
)


def test_the_most_confident_come_first(load):
    evaluation = evaluate(log := load(WIDE), score=list(MODELS), threshold={"new": 0.2})
    rows = fetched(evaluation.errors(log, "new", baseline="old", limit=5))
    is_wrong = [(WIDE[name] >= cut) != WIDE["y_true"] for name, cut in (("new", 0.2), ("old", 0.5))]
    expected = WIDE.filter(is_wrong[0] & ~is_wrong[1]).sort(
        (pl.col("new") - pl.col("y_true")).abs(), descending=True
    )
    assert rows.columns == [*WIDE.columns, "prediction"]
    assert rows["a.b"].to_list() == expected["a.b"].head(5).to_list()
    assert (rows["prediction"] == 1 - rows["y_true"]).all()


def test_confidence_is_measured_from_a_threshold_of_0():
    rows = evaluate([1, 0, 1, 0], score=[-3.0, 4.0, 5.0, -6.0], threshold=0).errors()
    assert rows["row"].to_list() == [1, 0]


@pytest.mark.parametrize("are_logits", [False, True])
def test_among_classes_confidence_is_the_chance_of_the_answer(are_logits):
    truth, chances = RNG.integers(0, 3, 100), RNG.dirichlet([1, 1, 1], 100)
    scores = np.log(chances) + RNG.normal(0, 5, (100, 1)) if are_logits else chances
    rows = evaluate(truth, score=scores, allow=CODES).errors()
    (wrong,) = np.nonzero(chances.argmax(axis=1) != truth)
    assert rows["row"].to_list() == sorted(wrong, key=lambda at: -chances[at].max())


def test_a_saved_evaluation_finds_the_errors_of_its_files(tmp_path):
    for at, part in enumerate(WIDE.iter_slices(100)):
        part.write_csv(tmp_path / f"{at}.csv")
    logs = tmp_path / "*.csv"
    evaluate(logs, score={0: "old", 1: "new"}, prediction=None, allow=CODES).save(tmp_path / "saved.zip")
    rows = evalframe.load(tmp_path / "saved.zip").errors(logs)
    wrong = WIDE.filter((pl.col("new") > pl.col("old")) != pl.col("y_true").cast(pl.Boolean))
    assert sorted(rows["a.b"]) == wrong["a.b"].to_list()
    assert rows.schema["new"] == pl.Float64


def test_another_log_is_refused_or_judged_on_its_own_truth():
    evaluation = evaluate(WIDE, score="new")
    for other in (WIDE.head(299), WIDE.with_columns(y_true=1 - pl.col("y_true")), WIDE.clear()):
        with pytest.raises(InputError, match="not the log that was evaluated"):
            evaluation.errors(other)
    shuffled = WIDE.sample(fraction=1, shuffle=True, seed=0).with_columns(pl.col("y_true").cast(pl.Boolean))
    assert evaluation.errors(shuffled)["a.b"].equals(evaluation.errors(WIDE)["a.b"])


def test_what_cannot_be_answered_says_why():
    long = WIDE.unpivot(list(MODELS), index="y_true", variable_name="model")
    with pytest.raises(UsageError, match="not paired"):
        evaluate(long, score="value").errors(long, "new", baseline="old")
    apart = {name: WIDE.with_columns(repeat=at, p=name) for at, name in enumerate(MODELS)}
    with pytest.raises(UsageError, match="same repeat"):
        evaluate(apart, id="a.b", score="p", allow=CODES).errors(apart, "new", baseline="old")
    with pytest.raises(InputError, match="only scores"):
        evaluate(log := WIDE.with_columns(pl.col("new") * 9), score="new").errors(log)
    with pytest.raises(UsageError, match="limit"):
        evaluate(WIDE, score="new").errors(WIDE, limit=0)
    with pytest.raises(InputError, match="matrix"):
        evalframe.from_matrix([[1, 2], [3, 4]], rows="truth").errors(WIDE)
