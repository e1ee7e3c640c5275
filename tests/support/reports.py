"""A report as its reader sees it."""

import html
import re


def words(report):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", report.to_html(), flags=re.S))
