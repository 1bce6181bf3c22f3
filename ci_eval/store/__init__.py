"""Trials and reports on disk, with their secrets masked."""
