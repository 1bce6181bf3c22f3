"""One file for each shape that a response can have. `reading` turns any of them into the Evidence of a turn."""
