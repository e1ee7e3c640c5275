"""Every error that reaches a caller can be imported from `evalframe`, and can cross between processes."""

import ast
import pickle
import pkgutil
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import pytest

import evalframe
from evalframe import EvalframeError, InputError, evaluate
from evalframe.errors import argument, argument_syntax, quoted, redacting
from tests.support.logs import scored

SOURCES = sorted(Path(evalframe.__file__).parent.rglob("*.py"))


@pytest.fixture(scope="module")
def classes():
    """Every exception class that the package defines."""
    names = (each.name for each in pkgutil.walk_packages(evalframe.__path__, "evalframe."))
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    return {
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, BaseException) and each.__module__ == module.__name__
    }


def is_public(kind):
    return kind.__name__ in evalframe.__all__ and getattr(evalframe, kind.__name__) is kind


def test_the_classes_in_errors_are_the_public_ones_and_pickle(classes):
    public = set(filter(is_public, classes))
    assert public == {each for each in classes if each.__module__ == "evalframe.errors"} > {EvalframeError}
    for kind in public:
        copy = pickle.loads(pickle.dumps(kind("Why, and the fix.")))
        assert (type(copy), str(copy)) == (kind, "Why, and the fix.")


def test_every_other_class_exists_to_be_caught_inside_the_package(classes):
    nodes = (node for path in SOURCES for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    caught = " ".join(ast.unparse(n.type) for n in nodes if isinstance(n, ast.ExceptHandler) and n.type)
    assert [each for each in classes if not is_public(each) and each.__name__ not in caught] == []


def test_evaluate_raises_every_error_of_ours_as_a_public_class(classes, monkeypatch):
    for kind in (each for each in classes if issubclass(each, EvalframeError)):
        monkeypatch.setattr("evalframe.diagnostics.checks.counted", Mock(side_effect=kind("Why.")))
        with pytest.raises(EvalframeError, match="Why") as raised:
            evaluate({"y_true": [0, 1], "y_pred": [0, 1]})
        assert raised.type is next(filter(is_public, kind.__mro__))


def test_an_absent_file_and_a_passed_limit_are_plain_input_errors(tmp_path, monkeypatch):
    monkeypatch.setattr("evalframe.counts.collector.MAX_EXACT_SCORES", 10)
    for data, message in ((tmp_path / "absent.csv", "No log file"), (scored(), "scores to keep")):
        with pytest.raises(InputError, match=message) as raised:
            evaluate(data, score="score")
        assert type(pickle.loads(pickle.dumps(raised.value))) is InputError


def test_values_are_redacted_on_request_whatever_the_syntax_of_arguments():
    with argument_syntax("toml"):
        assert quoted(["Ann"]) == "'Ann'"
    with redacting():
        assert (quoted(["Ann"]), argument("truth", "y")) == ("(not shown)", 'truth="y"')
    assert quoted(["Ann"]) == "'Ann'"
