"""The proxy between an agent and its model."""
