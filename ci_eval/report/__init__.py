"""Showing a Report, and merging several. One file for each renderer."""
