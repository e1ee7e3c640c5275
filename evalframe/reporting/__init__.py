"""From a tally to pages: sections are built as plain blocks, then templates draw them."""
