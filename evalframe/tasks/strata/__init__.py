"""Strata: which rows the labelled ones stand for, when not all were as likely to be labelled."""
