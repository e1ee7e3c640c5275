"""The HTML in real Chromium."""

import email
import email.policy
from xml.etree import ElementTree

import pytest

from evalframe.jobs.mail import email_of
from scripts import scenes
from tests.support.marks import slow, slow_but_for

OVERFLOWING = """() => [...document.querySelectorAll('html, figure')]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText.slice(0, 60))"""
UNDESCRIBED = """() => [...document.querySelectorAll('svg')]
    .filter(each => each.getAttribute('role') != 'img' || !each.querySelector('title')?.textContent).length"""
OUTSIDE_FIGURE = """() => { const frame = document.querySelector('svg').getBoundingClientRect();
    return [...document.querySelectorAll('text')].filter(each => { const box = each.getBoundingClientRect();
    return box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom })
    .map(each => each.textContent) }"""
HOST_STYLES = """() => [...document.querySelectorAll('body, #host *')]
    .map(each => getComputedStyle(each)).map(style => ['font', 'color', 'margin', 'padding', 'border',
    'background', 'display', 'text-align'].map(name => style.getPropertyValue(name)))"""


@pytest.mark.parametrize("language", ["en", slow("ko")])
@pytest.mark.parametrize("name", slow_but_for(["example", "long-labels", "korean", "markup"], scenes.SCENES))
def test_a_phone_shows_it_whole_and_fetches_nothing(scene, open_page, name, language):
    page = open_page(scene(name, language).to_html())
    assert page.evaluate(OVERFLOWING) == []
    assert page.locator("svg").count() > 0
    assert page.evaluate(UNDESCRIBED) == 0
    assert (page.events, page.locator("script, img, iframe").count()) == ([], 0)


@pytest.mark.parametrize(("name", "language"), [("example", "ko"), ("long-labels", "en"), ("markup", "en")])
@pytest.mark.slow
def test_a_figure_stands_alone_and_holds_its_text(scene, open_page, name, language):
    for figure in scene(name, language).figures().values():
        assert ElementTree.fromstring(figure).tag == "{http://www.w3.org/2000/svg}svg"
        page = open_page(figure, width=2000)
        assert page.evaluate(OUTSIDE_FIGURE) == []
        assert (page.events, page.locator("script, img").count()) == ([], 0)


@pytest.mark.slow
def test_markup_stays_text(scene, open_page):
    report = scene("markup")
    for html in (report.to_html(), report._repr_html_(), email_of(report, "").html):
        page = open_page(html)
        assert all(text in page.inner_text("body") for text in scenes.MARKUP)
        assert (page.events, page.locator("script, img").count()) == ([], 0)


def test_notebook_output_leaves_its_host_alone(scene, open_page):
    host = '<div id="host"><h1>a</h1><p class="note">b <i>c</i></p>'
    host += '<table><tr><th>d<td class="number">e</table></div>'
    alone, beside = (open_page(host + output) for output in ("", scene("example")._repr_html_()))
    assert scene("example").headline in beside.inner_text("body")
    assert beside.evaluate(HOST_STYLES) == alone.evaluate(HOST_STYLES)


@pytest.mark.slow
def test_a_jobs_history_and_its_email(tmp_path, open_page):
    stem = scenes.job_with_history(tmp_path)
    message = email.message_from_bytes(stem.with_suffix(".eml").read_bytes(), policy=email.policy.default)
    report, letter = map(open_page, (stem.with_suffix(".html").read_text(), message.get_body().get_content()))
    assert "of the last 90 days passed" in report.inner_text("body")
    assert "under its floor" in letter.inner_text("body")
    assert letter.locator("style, svg").count() == 0
    assert report.evaluate(OVERFLOWING) == letter.evaluate(OVERFLOWING) == []
