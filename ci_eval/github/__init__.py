"""GitHub: its events, its API and its workflow files. Nothing here knows of checks."""
