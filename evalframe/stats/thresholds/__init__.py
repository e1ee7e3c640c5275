"""Choosing a decision threshold, and estimating what it would do on new cases."""
