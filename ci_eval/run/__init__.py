"""A run, in four phases: match cases to the baseline, reuse, play, decide."""
