"""Choosing which trials to play, and scheduling them."""
