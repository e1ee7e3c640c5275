"""This package holds every sentence of findings, verdicts, reports and emails, in each language."""

from evalframe.language.formatting import formatted, say

__all__ = ["formatted", "say"]
