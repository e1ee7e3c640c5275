"""Frames, paths and files as lazy frames, and which column plays which role."""
