"""A scheduled job counts new files, judges a period against its gates, writes a report and emails it once."""
