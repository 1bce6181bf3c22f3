"""Runs of one suite, side by side."""
