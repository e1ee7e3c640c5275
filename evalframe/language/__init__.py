"""Every sentence of findings, verdicts, reports and emails. A translation replaces `english.py`."""

from evalframe.language.formatting import formatted, say

__all__ = ["formatted", "say"]
