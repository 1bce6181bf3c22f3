"""Playing one trial, and grading it."""
