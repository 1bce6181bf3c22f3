"""Files, processes and HTTP."""
