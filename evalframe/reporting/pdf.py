"""HTML to PDF, fetching nothing."""

import io
import logging
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from evalframe.errors import RenderError, listing, warn

_INSTALL_PANGO = (
    "Debian or Ubuntu: apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0. "
    "macOS: brew install pango. Without root: conda install -c conda-forge pango."
)
_FULL_ENOUGH = 0.5
_TYPE_SIZES = (0.88, 1.12)
"""How far the type may shrink or grow to avoid a nearly empty last page."""


def to_pdf(html: str) -> bytes:
    weasyprint = _load()
    fetcher = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
    source = weasyprint.HTML(string=html, url_fetcher=fetcher)

    def lay_out(front: float, details: float) -> Any:
        sizes = f".front {{ font-size: {front:.3f}em }} .details {{ font-size: {details:.3f}em }}"
        return source.render(stylesheets=[weasyprint.CSS(string=sizes)])

    with warnings.catch_warnings(), _missing_glyphs() as missing:
        # With no font at all, WeasyPrint warns and then crashes the interpreter.
        warnings.filterwarnings("error", "No fonts configured")
        try:
            content: bytes = _fitted(lay_out).write_pdf()
        except UserWarning as error:
            raise RenderError(
                "A PDF needs a font, and none is installed: apt install fonts-dejavu-core."
            ) from error
    if missing:
        wide = any(unicodedata.east_asian_width(letter) in "WF" and letter.isalpha() for letter in missing)
        package = "fonts-noto-cjk" if wide else "fonts-noto-core fonts-noto-color-emoji"
        warn(
            f"No installed font has {listing(sorted(missing), 6)}, so the PDF shows boxes. Try: apt install "
            f"{package}"
        )
    return content


def _load() -> Any:
    try:
        # Without Pango the import prints a banner on standard output, which belongs to results.
        with redirect_stdout(io.StringIO()):
            import weasyprint
    except OSError as error:
        raise RenderError(
            f"A PDF needs the Pango library, which is missing; HTML works without it. {_INSTALL_PANGO}"
        ) from error
    return weasyprint


def _position(document: Any, anchor: str) -> float:
    """In pages from the start; 0 if a custom template has dropped the anchor."""
    places = (
        at + page.anchors[anchor][1] / page.height
        for at, page in enumerate(document.pages)
        if anchor in page.anchors
    )
    return next(places, 0.0)


def _fitted(lay_out: Any) -> Any:
    """Size the type so that page 1 is one page, and the last page is not mostly empty."""
    front, document = 1.0, lay_out(1, 1)
    while _position(document, "evalframe-front-end") > 1 and front > 0.75:
        front -= 0.06
        document = lay_out(front, 1)
    whole, filled = divmod(_position(document, "evalframe-end") - 1, 1)
    if whole < 1 or filled >= _FULL_ENOUGH:
        return document
    # Length grows a little faster than the type does.
    sizes = [(pages / (whole + filled)) ** 0.85 for pages in (whole - 0.12, whole + 0.75)]
    for size in sorted(sizes, key=lambda size: abs(size - 1)):
        other = lay_out(front, min(max(size, _TYPE_SIZES[0]), _TYPE_SIZES[1]))
        if (share := _position(other, "evalframe-end") % 1) > filled:
            document, filled = other, share
        if filled >= _FULL_ENOUGH:
            break
    return document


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
