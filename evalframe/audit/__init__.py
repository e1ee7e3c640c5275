"""Choosing which rows of an unlabelled log are worth a label."""
