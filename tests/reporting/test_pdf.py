"""The PDF, as Poppler reads it."""

import html
import io
import os
import re
import subprocess
import sys

import pytest
from pypdf import PdfReader

from evalframe import RenderError, evaluate
from scripts import scenes
from tests.support.logs import binary
from tests.support.marks import slow, slow_but_for

A4_WIDTH, MARGIN = 595.3, 48.2


def check_pages(report, folder):
    assert len(report.to_html().encode()) <= 300_000
    report.save(path := folder / "report.pdf")
    drawn = subprocess.run(["pdftoppm", "-r", "20", path, folder / "page"], capture_output=True, check=True)
    assert drawn.stderr == b""
    pages = subprocess.check_output(["pdftotext", "-bbox", path, "-"], text=True).split("<page ")[1:]
    assert 2 <= len(pages) <= 12
    boxes = [
        [[*map(float, box)] for box in re.findall(r'xMin="(.*?)".*?xMax="(.*?)" yMax="(.*?)"', page)]
        for page in pages
    ]
    for words in boxes:
        assert all(left >= MARGIN - 2 and right <= A4_WIDTH - MARGIN + 2 for left, right, _ in words)
    # The details start on page 2, so page 1 is one page.
    first_topic = re.search(r'class="details">\s*<section>\s*<p class="topic">(\w+)', report.to_html())[1]
    assert re.search(r">([^<]+)</word>", pages[1])[1] == first_topic


@pytest.mark.parametrize("language", ["en", slow("ko")])
@pytest.mark.parametrize("name", slow_but_for(["example", "multilabel", "one-row", "markup"], scenes.SCENES))
def test_the_pages_hold_their_text(scene, name, language, tmp_path):
    check_pages(scene(name, language), tmp_path)


@pytest.mark.slow
def test_korean_lines_break_between_words(scene, tmp_path):
    check_pages(report := scene("example", "ko"), tmp_path)
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True)
    whole = set(re.findall("[가-힣]+", report.to_html()))
    assert set(re.findall("[가-힣]+", text)) - whole == set()


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_screen_reader_gets_a_language_a_title_and_a_text_for_each_chart(scene, language):
    report = scene("example", language)
    reader = PdfReader(io.BytesIO(report.to_pdf()))
    assert (reader.root_object["/Lang"], reader.metadata.title) == (language, report.title)

    def within(element):
        children = element.get("/K", [])
        for child in (each.get_object() for each in (children if isinstance(children, list) else [children])):
            if isinstance(child, dict) and "/S" in child:
                yield child
                yield from within(child)

    elements = list(within(reader.root_object["/StructTreeRoot"]))
    assert {"/H1", "/H2", "/Table", "/TH"} <= {each["/S"] for each in elements}
    texts = [each["/Alt"] for each in elements if "/Alt" in each]
    assert sorted(texts) == sorted(
        map(html.unescape, re.findall('role="img".*?<title>(.*?)</title>', report.to_html(), re.S))
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::evalframe.EvalframeWarning")
@pytest.mark.parametrize("part", range(3))
def test_every_public_log(reference_logs, part, tmp_path):
    for scene in list(scenes.reference_scenes(reference_logs).values())[part::3]:
        for language in ("en", "ko"):
            check_pages(scene(language), tmp_path)


def run_cli(tmp_path, setup="", **environment):
    (tmp_path / "log.csv").write_text("y_true,y_pred\n사기,사기\n정상,사기\n", encoding="utf-8")
    command = [sys.executable, "-c", f"{setup}\nfrom evalframe.cli import main\nmain()"]
    command += ["report", "log.csv", "-o", "report.pdf", "-o", "report.html"]
    return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)


def test_without_pango_the_html_is_still_written(tmp_path):
    result = run_cli(
        tmp_path, "import cffi\ndef dlopen(*_): raise OSError('not found')\ncffi.FFI.dlopen = dlopen"
    )
    assert (result.returncode, result.stdout) == (4, "")
    assert "apt install libpango" in result.stderr
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It rearranges fontconfig's fonts.")
@pytest.mark.parametrize(
    ("fonts", "code", "package"), [(1, 0, "fonts-noto-cjk"), (0, 4, "fonts-dejavu-core")]
)
def test_a_missing_font_names_its_package(tmp_path, fonts, code, package):
    (folder := tmp_path / "fonts").mkdir()
    if fonts:
        (folder / "latin.otf").symlink_to(
            subprocess.check_output(["fc-match", "-f", "%{file}", "Inter"], text=True)
        )
    settings = tmp_path / "fonts.conf"
    settings.write_text(f"<fontconfig><dir>{folder}</dir><cachedir>{tmp_path}</cachedir></fontconfig>")
    result = run_cli(tmp_path, FONTCONFIG_FILE=str(settings))
    assert result.returncode == code
    assert package in result.stderr


def test_a_template_adds_a_logo_colours_and_a_section_but_cannot_fetch(write, tmp_path):
    write(
        "logo.svg",
        '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="20"><text y="15">ACME</text></svg>',
    )
    secret = write("secret.txt", "secret")
    template = write(
        "report.html.j2",
        '{% extends "report.html.j2" %}{% set palette = ["#123456"] %}'
        """{% block logo %}<img alt="" src="{{ embed('logo.svg') }}">{% endblock %}"""
        "{% block extra_section %}<section><h2>Sign-off for {{ verdict.model }}</h2></section>{% endblock %}"
        f'{{% block footer %}}<link rel="attachment" href="{secret.as_uri()}">{{% endblock %}}',
    )
    report = evaluate(binary(55, 5, 9, 900)).report(tmp_path / "out.pdf", template=template)
    text = subprocess.check_output(["pdftotext", tmp_path / "out.pdf", "-"], text=True)
    assert ("ACME" in text, text.count("Sign-off for model")) == (True, 1)
    assert "#123456" in report.to_html()
    assert "#0072b2" not in report.to_html()
    assert subprocess.check_output(["pdfdetach", "-list", tmp_path / "out.pdf"]).startswith(b"0 embedded")


def test_a_broken_template_names_its_line(write):
    with pytest.raises(RenderError, match="line 2"):
        evaluate(binary(5, 5, 5, 5)).report(template=write("own.j2", "\n{% block %}")).to_html()


def test_a_pdf_is_laid_out_once(scene, monkeypatch):
    import weasyprint

    render, calls = weasyprint.HTML.render, []
    monkeypatch.setattr(
        weasyprint.HTML, "render", lambda *given, **more: calls.append(1) or render(*given, **more)
    )
    scene("long-names", "en").to_pdf()
    assert len(calls) == 1
