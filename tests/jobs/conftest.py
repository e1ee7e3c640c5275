import re

import pytest

from tests.support.jobs import Site
from tests.support.mail import mail_server


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("evalframe.jobs.delivery.RETRY_SECONDS", (0, 0))


@pytest.fixture
def plain_pdfs(monkeypatch):
    """For tests of many nights that are not about the PDF, which takes most of a run."""
    monkeypatch.setattr("evalframe.reporting.pdf.to_pdf", lambda page: b"%PDF " + page[-200:].encode())


@pytest.fixture
def inbox():
    with mail_server() as inbox:
        yield inbox


@pytest.fixture
def site(tmp_path, inbox):
    return Site(tmp_path, inbox.port)


@pytest.fixture
def told(site, inbox):
    """Judges a night, and gives the tag and the period of each email that went."""

    def told(number, **options):
        inbox.messages.clear()
        site.result = site.judge(number, **options)
        return [re.sub(r"\[(.*?)\] fraud 2026-(\S+):.*", r"\1 \2", subject) for subject in inbox.subjects]

    return told
