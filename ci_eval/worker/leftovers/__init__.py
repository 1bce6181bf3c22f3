"""Work that an agent leaves running when it answers. What that work calls belongs to the same turn."""

LEFTOVER_SECONDS = 2
