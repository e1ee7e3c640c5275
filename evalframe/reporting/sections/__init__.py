"""One module for each part of the report. A section is None when the log does not support it."""
