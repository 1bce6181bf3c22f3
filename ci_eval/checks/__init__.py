"""What must hold of a run. `known` lists every check."""
