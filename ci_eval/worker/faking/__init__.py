"""Answering in place of a tool. Where there is any doubt, the trial is refused and the real tool does not run."""
