"""Running cases, and deciding their verdicts."""
