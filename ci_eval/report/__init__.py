"""Storing a Report, and showing it. One file for each renderer."""
