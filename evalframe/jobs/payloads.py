"""Write a notice as the JSON that Slack, Teams or a plain webhook takes."""

import html
import json
import re
from typing import Any

from evalframe.jobs.config import WebhookKind
from evalframe.jobs.notice import Notice
from evalframe.language.shortening import shorten
from evalframe.utils.strict_json import to_json

_SUBJECT_WIDTH, _LINE_WIDTH = 200, 500
_MOST_GATES = 100
_MARKUP = re.compile(r"([<@#\]]|:(?=//)|(?<=www)(?=\.))")
"""After these, a zero-width space keeps a chat from making a mention or a link."""


def payload(kind: WebhookKind, notice: Notice, message_id: str) -> str:
    """Write the subject, the sentences at the top of the report, and the gates."""
    if kind == "json":
        values = {
            "id": message_id,
            **notice.facts,
            "subject": notice.subject,
            "messages": notice.banner.lines,
        }
        return to_json(values | {"gates": notice.facts["gates"][:_MOST_GATES]})
    subject = _inert(notice.subject, _SUBJECT_WIDTH)
    lines = [_inert(line, _LINE_WIDTH) for line in (*notice.banner.lines, *notice.gate_lines)]
    return json.dumps((_for_slack if kind == "slack" else _for_teams)(subject, lines))


def _inert(text: str, width: int) -> str:
    return _MARKUP.sub("\\1\N{ZERO WIDTH SPACE}", shorten(text, width))


def _for_slack(subject: str, lines: list[str]) -> dict[str, Any]:
    """Use blocks of plain text, which Slack does not parse. `text` is what a notification shows."""
    texts = [html.escape(each, quote=False) for each in (subject, *lines)]
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": each, "emoji": False}} for each in texts
    ]
    return {
        "text": texts[0],
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [blocks[0], {"type": "divider"}, *blocks[1:]],
    }


def _for_teams(subject: str, lines: list[str]) -> dict[str, Any]:
    """Use an Adaptive Card of text runs, which unlike its text blocks are not Markdown."""
    runs = [{"text": subject, "weight": "Bolder"}, *({"text": line} for line in lines)]
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": body}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }
