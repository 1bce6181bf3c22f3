"""What each source saw of a turn, and the one place where that becomes a record."""
