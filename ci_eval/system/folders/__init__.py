"""A world's `files`: a folder that is copied for each trial, and read back as part of the state."""
