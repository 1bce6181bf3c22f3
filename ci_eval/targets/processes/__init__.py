"""The workers and servers that targets start, and their pool."""
