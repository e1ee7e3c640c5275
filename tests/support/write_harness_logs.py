"""Has Inspect and lm-evaluation-harness write logs with mock models. It runs in their own environment."""

import json
import os
import sys
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(Path("cache").absolute())}


def with_inspect():
    from inspect_ai import Epochs, Task, eval, eval_retry, task
    from inspect_ai.dataset import MemoryDataset, Sample
    from inspect_ai.model import ModelOutput, get_model
    from inspect_ai.scorer import Score, accuracy, includes, match, scorer
    from inspect_ai.solver import solver

    @solver
    def answer(failing=None):
        async def solve(state, generate):
            if (state.sample_id, state.epoch) == failing and not Path("mended").exists():
                raise RuntimeError("no answer")
            if failing == "killed" and state.sample_id == 11:
                os._exit(0)
            step = 2 if state.model.name == "weak" else 5
            state.output = ModelOutput.from_content(
                "mock", "yes" if (state.sample_id + state.epoch) % step else "no"
            )
            return state

        return solve

    @solver
    def refuse():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("mock", "no")
            return state

        return solve

    @scorer(metrics={"*": [accuracy()]})
    def rubric():
        async def score(state, target):
            return Score(
                value={"facts": state.sample_id % 3 > 0, "style": "P" if state.sample_id == 2 else "C"}
            )

        return score

    def samples(size):
        return [Sample(input=f"q{at}", target="yes", metadata={"level": at % 2}) for at in range(size)]

    @task
    def quiz(size=12, failing=None):
        return Task(
            samples(size),
            solver=answer(tuple(failing) if isinstance(failing, list) else failing),
            scorer=match(),
        )

    def other(**options):
        return Task(samples(9), solver=answer(), name="other", **options)

    printed, models = {}, [get_model(f"mockllm/{name}") for name in ("strong", "weak")]

    def run(folder, tasks, model=models[0], **options):
        logs = eval(tasks, model=model, log_dir=f"inspect/{folder}", display="none", **options)
        printed[folder] = [
            [
                log.eval.model,
                log.eval.task_display_name,
                each.scorer,
                each.name,
                each.reducer,
                each.metrics["accuracy"].value,
            ]
            for log in logs
            for each in (log.results.scores if log.results else ())
        ]
        return logs

    if sys.argv[1:] == ["killed"]:
        run("killed", quiz(failing="killed"), max_samples=1, log_buffer=2)
    run("sweep", [quiz(), other(scorer=includes())], models)
    run("epochs", quiz(), models, epochs=3, log_format="json")
    run("variants", [quiz(12), quiz(7)])
    run("scores", other(scorer=[match(), rubric()], epochs=Epochs(2, ["mean", "max"])))
    run("errors", quiz(failing=[4, 1]), fail_on_error=False)
    run("some_epochs", quiz(failing=[4, 2]), fail_on_error=False, epochs=2)
    run("failed", quiz(failing=[8, 1]), max_samples=1)
    for seed, model in enumerate(models):
        dealt = MemoryDataset([Sample(input=f"q{at}", target="no" if at % 3 else "x") for at in range(30)])
        dealt.shuffle(seed)
        run("shuffled", Task(dealt, solver=refuse(), scorer=match(), name="dealt"), model)
        run("uneven", quiz(), model, epochs=1 + 3 * seed)
    run("uneven_tasks", [quiz(), other(scorer=match(), epochs=5)])
    run("twice", quiz())
    run("twice", quiz())
    targets = ["yes", " YES!", ["no", "s"], "ye", "no", "o.", "yes sir", ["x"]]
    for folder, is_scored in (("scored", True), ("unscored", False)):
        varied = [Sample(input="q", target=each) for each in targets * 2]
        run(folder, Task(varied, solver=answer(), scorer=match(), name="varied"), score=is_scored)
    run("unscored_otherwise", other(scorer=match("begin")), score=False)
    failed = run("retried", quiz(failing=[8, 1]), max_samples=1)
    Path("mended").touch()
    eval_retry(failed, log_dir="inspect/retried", display="none")
    Path("mended").unlink()
    Path("inspect.json").write_text(json.dumps(printed))


def with_lm_eval():
    from lm_eval import simple_evaluate
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.tasks import TaskManager

    rows = (
        {"q": f"q{at}", "options": ["a", "bbb"], "key": at % 2, "text": "lol" if at % 3 else "l"}
        for at in range(20)
    )
    Path("questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    shared = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}}}
    shared |= {"test_split": "test", "doc_to_text": "q"}
    choice = shared | {"output_type": "multiple_choice", "doc_to_choice": "options", "doc_to_target": "key"}
    first = [{"function": "take_first"}]
    tasks = {
        "choice": choice | {"metric_list": [{"metric": "acc"}]},
        "normed": choice | {"metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}]},
        "free_text": shared
        | {
            "output_type": "generate_until",
            "doc_to_target": "text",
            "metric_list": [{"metric": "exact_match"}],
            "filter_list": [
                {"name": "whole", "filter": first},
                {"name": "first-letter", "filter": [{"function": "regex", "regex_pattern": "(l)"}, *first]},
            ],
        },
        "fluency": shared
        | {
            "output_type": "loglikelihood",
            "doc_to_target": "text",
            "metric_list": [{"metric": "perplexity"}],
        },
    }
    Path("tasks").mkdir()
    for name, task in tasks.items():
        Path(f"tasks/{name}.yaml").write_text(json.dumps(task | {"task": name}))
    manager = TaskManager(include_path="tasks", include_defaults=False)
    for seed, model in enumerate(("org/small", "org/large", "org/large,revision=step1")):
        tracker = EvaluationTracker(output_path="checkpoint" if "," in model else "lm_eval")
        options = {"task_manager": manager, "evaluation_tracker": tracker, "random_seed": seed}
        results = simple_evaluate("dummy", f"pretrained={model}", [*tasks], bootstrap_iters=0, **options)
        samples = results.pop("samples")
        tracker.save_results_aggregated(results, samples)
        for name in tasks:
            tracker.save_results_samples(name, samples[name])


if __name__ == "__main__":
    with_inspect()
    with_lm_eval()
