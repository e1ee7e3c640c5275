"""Logs that Inspect and lm-evaluation-harness write here, against the figures that those tools print."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import evalframe
from evalframe import InputError, evaluate
from evalframe.cli import main

TESTS = Path(__file__).parent.parent
PYTHON = TESTS.parent / "build/harnesses/bin/python"
pytestmark = pytest.mark.xdist_group("harnesses")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harnesses")
    for mode in (["killed"], []):
        command = [PYTHON, "-I", TESTS / "support/write_harness_logs.py", *mode]
        subprocess.run(command, cwd=folder, check=True)
    return folder


def accuracies(evaluation):
    return {(model, task): value for model, task, _, value in evaluation.summary().iter_rows()}


def codes(evaluation):
    return [each.code for each in evaluation.findings()]


@pytest.mark.engines
class TestInspect:
    @pytest.fixture(autouse=True)
    def _in_the_folder(self, written, monkeypatch):
        monkeypatch.chdir(written / "inspect")
        self.printed = json.loads((written / "inspect.json").read_text())

    @pytest.mark.parametrize("folder", ["sweep", "epochs", "errors"])
    def test_figures_are_those_that_it_prints(self, folder):
        expected = {(model, task): value for model, task, *_, value in self.printed[folder]}
        assert accuracies(evaluate(folder)) == pytest.approx(expected)

    def test_models_are_paired_by_task_and_sample(self):
        found = evaluate("sweep/*.eval").compare(by=[]).row(0, named=True)
        assert (found["n"], "McNemar" in found["method"]) == (21, True)

    def test_shuffled_datasets_are_paired_by_their_questions(self):
        check = evaluate("shuffled").check("mockllm/weak", "mockllm/strong")
        assert "Of 30 paired questions, mockllm/weak fixes 0 and breaks 0" in str(check)

    def test_uneven_epochs_count_answers(self):
        evaluation = evaluate("uneven")
        assert "with 12 to 48 answers each" in evaluation.report().to_text()
        assert "do not share all their answers" in str(evaluation.check("mockllm/weak", "mockllm/strong"))
        assert "A question was put up to 5 times" in evaluate("uneven_tasks").report().to_text()

    def test_epochs_are_repeats_of_a_question(self):
        evaluation = evaluate("epochs")
        assert evaluation.summary(by="repeat")["n"].to_list() == [12] * 6
        assert "Each question was put 3 times" in evaluation.report().to_text()

    @pytest.mark.parametrize(
        ("correct", "name", "reducer"),
        [("match", "match", "mean"), ("match/max", "match", "max"), ("rubric.facts", "facts", "mean")],
    )
    def test_a_score_is_chosen_by_name(self, correct, name, reducer):
        (expected,) = (row[-1] for row in self.printed["scores"] if row[3:5] == [name, reducer])
        assert evaluate("scores", correct=correct).to_dict() == {"accuracy": pytest.approx(expected)}

    @pytest.mark.parametrize("correct", [None, "rubric.style", "mach"])
    def test_other_scores_are_listed(self, correct):
        with pytest.raises(
            InputError, match=r"'match', 'rubric.facts', 'rubric.style' \(not right or wrong\)"
        ):
            evaluate("scores", correct=correct)

    def test_variants_of_a_task_are_kept_apart(self):
        assert evaluate("variants").summary()["task", "n"].rows() == [
            ("quiz (size=12)", 12),
            ("quiz (size=7)", 7),
        ]

    def test_an_unscored_sample_is_a_finding_or_wrong(self):
        assert "rows_dropped" in codes(evaluate("errors"))
        assert evaluate("errors", missing="abstain").summary()["n"].item() == 12
        with pytest.raises(InputError, match="'match' in 1 row"):
            evaluate("some_epochs")

    @pytest.mark.parametrize("folder", ["failed", "killed"])
    def test_a_run_that_was_cut_short_is_refused(self, folder):
        with pytest.raises(InputError, match=r'cut short.*allow="unfinished_run"'):
            evaluate(folder)
        evaluation = evaluate(folder, allow="unfinished_run")
        assert "unfinished_run" in codes(evaluation)
        assert 2 < evaluation.summary()["n"].item() < 12

    def test_an_unscored_run_is_graded_only_by_the_plain_match(self):
        evaluation = evaluate("unscored")
        assert evaluation.to_dict() == {"accuracy": self.printed["scored"][0][-1]}
        assert set(evaluation.errors("unscored")["id"]) == set(evaluate("scored").errors("scored")["id"])
        assert "unscored_run" in codes(evaluation)
        with pytest.raises(InputError, match="inspect score"):
            evaluate(["unscored_otherwise", "scored"])

    def test_a_retry_stands_for_its_first_attempt(self):
        evaluation = evaluate("retried")
        assert evaluation.summary()["n", "accuracy"].row(0) == (12, pytest.approx(10 / 12))
        assert "1 earlier attempt" in evaluation.report().to_html()

    def test_two_runs_of_a_model_are_told_apart_by_the_caller(self, tmp_path):
        with pytest.raises(InputError, match="are both runs of 'mockllm/strong' on 'quiz'"):
            evaluate("twice")
        files = sorted(Path("twice").iterdir())
        assert evaluate(dict(zip(("old", "new"), files, strict=True))).models == ["new", "old"]
        for name, file in zip("ab", files, strict=True):
            shutil.copy(file, tmp_path / f"{name}.eval")
        assert evaluate(f"{tmp_path}/{{repeat}}.eval").summary(by="repeat")["n"].to_list() == [12, 12]

    def test_metadata_and_the_wrong_answers(self):
        evaluation = evaluate("sweep", by="metadata.level")
        assert evaluation.summary()["n"].to_list() == [11, 10] * 2
        wrong = evaluation.errors("sweep", "mockllm/strong", baseline="mockllm/weak")
        assert wrong["id", "input", "answer"].sort("id").rows() == [
            ("other/4", "q3", "no"),
            ("quiz/4", "q3", "no"),
        ]

    def test_a_damaged_archive_and_a_stranger_are_named(self, tmp_path):
        (tmp_path / "half.eval").write_bytes(next(Path("sweep").iterdir()).read_bytes()[:3000])
        with pytest.raises(InputError, match=r"half.eval.*half-written"):
            evaluate(tmp_path)
        (tmp_path / "a.csv").write_text("y_true,y_pred\n1,1\n")
        with pytest.raises(InputError, match=r"a.csv lies among the logs of a harness"):
            evaluate(tmp_path)

    def test_in_a_store(self, put):
        for file in Path("sweep").iterdir():
            put(f"inspect/{file.name}", file.read_bytes())
        assert accuracies(evaluate("s3://logs/inspect")) == accuracies(evaluate("sweep"))


@pytest.mark.engines
class TestLmEval:
    @pytest.fixture(autouse=True)
    def _in_a_copy(self, written, tmp_path, monkeypatch):
        monkeypatch.chdir(shutil.copytree(written / "lm_eval", tmp_path / "out"))
        results = [json.loads(path.read_text()) for path in Path().glob("*/results_*")]
        self.printed = {each["model_name"]: each["results"] for each in results}

    def test_one_score_needs_no_argument(self):
        expected = {(model, "choice"): own["choice"]["acc,none"] for model, own in self.printed.items()}
        assert accuracies(evaluate("*/samples_choice_*")) == pytest.approx(expected)

    @pytest.mark.parametrize("filter", ["whole", "first-letter"])
    def test_each_task_takes_the_first_score_that_it_has(self, filter):
        for path in Path().glob("*/samples_fluency_*"):
            path.unlink()
        scores = {"choice": "acc,none", "normed": "acc_norm,none", "free_text": f"exact_match,{filter}"}
        expected = {
            (model, task): own[task][score]
            for model, own in self.printed.items()
            for task, score in scores.items()
        }
        evaluation = evaluate(".", correct=["acc_norm,none", f"exact_match,{filter}"])
        assert accuracies(evaluation) == pytest.approx(expected)
        assert evaluation.compare(by=[])["n"].item() == 60

    def test_the_scores_are_listed(self):
        with pytest.raises(InputError, match="has several scores") as refusal:
            evaluate(".")
        for listed in (
            "'acc', 'acc_norm' for 'normed'",
            "'exact_match,whole'",
            "'perplexity' (not right or wrong)",
        ):
            assert listed in str(refusal.value)
        with pytest.raises(InputError, match="neither right nor wrong"):
            evaluate("*/samples_fluency_*")

    def test_without_its_results_a_model_is_named_by_its_folder(self):
        for path in Path().glob("*/results_*"):
            path.unlink()
        assert evaluate("*/samples_choice_*", by="doc.key").summary()["model", "n"].rows() == [
            *[("org/large", 10)] * 2,
            *[("org/small", 10)] * 2,
        ]

    def test_a_file_that_was_cut_short_is_refused(self):
        path = next(Path().glob("*/samples_choice_*"))
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:15]))
        with pytest.raises(InputError, match="cut short"):
            evaluate(path)

    def test_a_job_reads_a_nightly_run(self):
        for path in Path().glob("*/samples_[fn]*"):
            path.unlink()
        job = (
            'version = 1\nname = "nightly"\n[input]\ndata = "org*"\n[[gate]]\nmetric = "accuracy"\nmin = 0.99'
        )
        Path("job.toml").write_text(job)
        found = {gate["model"]: gate["value"] for gate in evalframe.run_job("job.toml").gates}
        assert found == {model: own["choice"]["acc,none"] for model, own in self.printed.items()}


@pytest.mark.parametrize(
    ("folder", "expected"),
    [("inspect", {(3, 1 / 3), (5, 1), (10, 0.8)}), ("lm_eval", {(10, 0)})],
)
def test_public_logs_need_no_flag(reference_logs, capsys, folder, expected):
    with pytest.raises(SystemExit, match="0"):
        main(["summary", str(reference_logs / folder), "--format", "json"])
    assert {(row["n"], row["accuracy"]) for row in json.loads(capsys.readouterr().out)} == expected


@pytest.mark.engines
def test_a_checkpoint_is_a_model_of_its_own(written):
    files = [*written.glob("*/org__large/samples_choice_*.jsonl")]
    assert sorted(evaluate(files).models) == ["org/large", "org/large@step1"]
