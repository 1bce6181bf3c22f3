"""JSON text, the wording of messages, and secrets."""
