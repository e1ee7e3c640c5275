"""HTML to PDF, fetching nothing."""

import gc
import logging
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element

from evalframe.errors import listing, warn
from evalframe.reporting.pango import fix_for, load_weasyprint

_KOREAN_WORD = re.compile(r"([^\s_/]{0,12}[가-힣][^\s_/]{0,8})")
"""A longer one may break, since it might not fit a table's cell."""


def to_pdf(html: str) -> bytes:
    """Lay out a report as a tagged PDF, and warn of letters that no installed font has."""
    with _without_collecting_garbage(), _missing_glyphs() as missing:
        weasyprint = load_weasyprint()
        fetcher = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
        source = weasyprint.HTML(string=html, url_fetcher=fetcher)
        _keep_korean_words_whole(source.etree_element.find("body"))
        content: bytes = source.write_pdf(pdf_tags=True)
    if missing:
        wide = any(unicodedata.east_asian_width(letter) in "WF" and letter.isalpha() for letter in missing)
        fix = fix_for("cjk" if wide else "other letters")
        warn(f"No installed font has {listing(sorted(missing), 6)}, so the PDF shows boxes. {fix}")
    return content


def _keep_korean_words_whole(parent: Element) -> None:
    """WeasyPrint lacks `word-break: keep-all`, and would end a line after any syllable."""

    def split(text: str | None) -> tuple[str, list[Element]]:
        first, *rest = _KOREAN_WORD.split(text or "")
        spans = [Element("span", style="white-space: nowrap") for _ in rest[::2]]
        for span, word, tail in zip(spans, rest[::2], rest[1::2], strict=True):
            span.text, span.tail = word, tail
        return first, spans

    parent.text, children = split(parent.text)
    for child in parent:
        # A chart's tags have a namespace.
        if isinstance(child.tag, str) and child.tag != "style" and not child.tag.startswith("{"):
            _keep_korean_words_whole(child)
        child.tail, after = split(child.tail)
        children += [child, *after]
    parent[:] = children


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Layout makes so many objects that searching them for cycles would take a quarter of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _missing_glyphs() -> Iterator[set[str]]:
    missing: set[str] = set()

    def collect(record: logging.LogRecord) -> bool:
        if is_glyph := ".notdef" in str(record.msg) and isinstance(record.args, tuple):
            missing.add(str(next(iter(record.args or "?"))))
        return not is_glyph

    logger = logging.getLogger("weasyprint")
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.WARNING))
    logger.addFilter(collect)
    try:
        yield missing
    finally:
        logger.removeFilter(collect)
        logger.setLevel(level)
