"""Korean, and the names that a report gives to labels."""

import json
import re
from importlib import import_module
from string import Formatter

import pytest

from evalframe import EvalframeWarning, InputError, evaluate, send_report
from evalframe.language import english
from evalframe.language.locale import MODULES
from evalframe.language.particles import PARTICLES, particle_after
from evalframe.metrics.measures import cost_measure, measure
from evalframe.metrics.registry import REGISTRY
from scripts import scenes
from tests.support.jobs import Site
from tests.support.logs import binary, scored
from tests.support.mail import mail_server
from tests.support.marks import slow_but_for
from tests.support.reports import words

TRANSLATIONS = [module for module in MODULES.values() if module != "english"]
# Names of arguments, metrics and programs.
UNTRANSLATED = (
    r"score|truth|prediction|model|fold|id|by|cluster|weight|count|repeat|explore|ROC|AUC|SQL|ln|tp|fp|fn|tn"
)
UNTRANSLATED += r"|AP|correct|time|strata|missing|abstain|evalframe|Polars|Python|AND|OR|IS|NOT|NULL"


def fields(sentence):
    """With the spec of each that prints a figure or a name."""
    found = {
        (name, spec) for _, name, spec, _ in Formatter().parse(sentence) if name and name not in PARTICLES
    }
    return {
        (name, "list" if re.search(r"(and|or|list)$", spec) else spec.lower().replace("text", ""))
        for name, spec in found
        if "|" not in spec
    }


@pytest.mark.parametrize("module", TRANSLATIONS)
def test_a_language_has_every_message_with_the_same_fields(module):
    sentences = import_module(f"evalframe.language.{module}").SENTENCES
    assert english.SENTENCES.keys() - sentences.keys() == set()
    assert {
        key for key in sentences.keys() - english.SENTENCES.keys() if not key.startswith("metric.")
    } == set()
    assert [key for key, each in english.SENTENCES.items() if fields(each) != fields(sentences[key])] == []
    measures = [*map(measure, [*REGISTRY, "f2", "top3_accuracy"]), cost_measure(2)]
    for each in (*measures, *(each.for_task("multilabel") for each in measures)):
        is_in_words = re.search("[a-z]{3}", re.sub("{.*?}", "", each.metric.formula))
        for part in ("title", "meaning", "formula")[: 3 if is_in_words else 2]:
            assert each.words(part).key in sentences


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("정확도", "는 가 를 와 로"),
        ("‘정상’", "은 이 을 과 으로"),
        ("새 모델", "은 이 을 과 로"),
        ("재현율(임계값 0.2)", "은 이 을 과 로"),
        ("0.13", "은 이 을 과 으로"),
        ("0.17", "은 이 을 과 로"),
        ("0.15", "는 가 를 와 로"),
        ("200", "은 이 을 과 으로"),
        ("96.1%", "는 가 를 와 로"),
        ("F1", "은 이 을 과 로"),
        ("ROC AUC", "는 가 를 와 로"),
        ("forest", "는 가 를 와 로"),
        ("logistic", "은 이 을 과 으로"),
        ("‘nine’", "은 이 을 과 으로"),
        ("svm", "은 이 을 과 으로"),
        ("ensemble", "은 이 을 과 로"),
        ("‘other’", "는 가 를 와 로"),
        ("‘ok’", "는 가 를 와 로"),
        ("‘good’", "은 이 을 과 으로"),
        ("‘Good’", "은 이 을 과 으로"),
        ("模型", "은(는) 이(가) 을(를) 과(와) (으)로"),
    ],
)
def test_particles_fit_the_word_before_them(word, expected):
    assert " ".join(particle_after(word, name) for name in PARTICLES) == expected


@pytest.mark.parametrize(
    "name",
    slow_but_for(
        ["example", "multilabel", "review-queue", "questions", "explored"],
        [name for name in scenes.SCENES if not name.startswith(("long", "markup", "grid"))],
    ),
)
def test_no_english_is_left_in_a_korean_report(scene, name):
    report = scene(name, "ko")
    tally = report._subject.tally
    own = [*tally.names, *tally.raw.origin.sources, *tally.raw.origin.columns.values(), report.title]
    own += [value for discretizer in tally.raw.discretizers for value in discretizer.values] + list(
        tally.raw.origin.hints.values()
    )
    own += [
        *report._wording.locale.names.values(),
        *(tally.raw.cells[key].unique().to_list() for key in tally.settings.strata_keys),
    ]
    allowed = set(re.findall("[A-Za-z]+", " ".join(map(str, own))))
    left = set(re.findall("[A-Za-z]{2,}", words(report))) - allowed
    assert {word for word in left if not re.fullmatch(UNTRANSLATED, word)} == set()
    assert '<html lang="ko">' in report.to_html()


def test_korean_uses_the_usual_terms_and_the_same_figures():
    evaluation = evaluate(scored(share=0.1), score="score", id="id")
    korean, plain = evaluation.report(language="ko"), evaluation.report()
    assert all(term in words(korean) for term in ("정확도", "정밀도", "재현율", "오차 행렬", "교차 검증"))
    figures = (sorted(re.findall(r"\d+\.\d+", words(each))) for each in (korean, plain))
    assert next(figures) == next(figures)
    assert evaluation.verdict() == plain.verdict
    assert "Wilson" in evaluation.intervals()["method"]


def test_a_korean_email():
    with mail_server() as inbox:
        report = evaluate(binary(55, 5, 9, 900)).report(language="ko", names={1: "사기"})
        send_report(
            report,
            to="a@example.com",
            sender="b@example.com",
            host="localhost",
            port=inbox.port,
            security="none",
        )
    (message,) = inbox.messages
    assert message["Subject"] == "모델 평가: 모델은 ‘사기’ 사례 60건 중 55건을 탐지합니다"
    assert all("다음 할 일" in message.get_body(kind).get_content() for kind in ("plain", "html"))


def test_a_job_writes_in_its_language(tmp_path):
    with mail_server() as inbox:
        site = Site(tmp_path, inbox.port)
        site.configure(gate='metric = "recall"\nmin = 0.8\n[report]\nlanguage = "ko"\nnames = { 1 = "사기" }')
        site.night(1, caught=30)
        assert site.judge(1).exit_code == 1
    (message,) = inbox.messages
    assert message["Subject"] == "[FAILED] fraud 2026-03-01: 60건 중 30건 탐지"
    text = message.get_body("plain").get_content()
    assert "재현율이 0.500으로, 하한인 0.8보다 낮습니다" in text
    assert ("‘사기’" in text, "무엇이 바뀌었는지" in text) == (True, True)


def test_names_are_for_display_only():
    evaluation = evaluate(scored(share=0.1), score="score", by="region")
    report = evaluation.report(names={0: "legitimate", "1": "<fraud>"})
    assert "“<fraud>”" in report.to_text()
    assert not re.search("“[01]”|<fraud>", report.to_html())
    assert '<th scope="row">legitimate</th>' in report.to_html()
    named, plain = (json.loads(each.to_json()) for each in (report, evaluation.report()))
    assert (named["positive"], named["per_class"]) == (1, plain["per_class"])


def test_names_that_fit_no_label_or_join_two():
    evaluation = evaluate(binary(55, 5, 9, 900))
    with pytest.warns(EvalframeWarning, match="names= has '2'"):
        evaluation.report(names={2: "fraud"})
    for options, cause in [
        ({"names": {0: "1"}}, "cannot join"),
        ({"names": {0: ""}}, "some text"),
        ({"names": ["a", "b"]}, "some text"),
        ({"language": "kr"}, "en or ko"),
    ]:
        with pytest.raises(InputError, match=cause):
            evaluation.report(**options)
