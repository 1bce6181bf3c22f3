"""What watches an agent's process from outside it. `known` lists the observers."""
