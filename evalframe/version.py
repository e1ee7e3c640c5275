"""The version of evalframe is set here, and the build reads it."""

__version__ = "1.0.0"
