"""What must hold of a trial. `known` lists every check."""
