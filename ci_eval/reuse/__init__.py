"""A model's stored answers, and which requests they answer."""
