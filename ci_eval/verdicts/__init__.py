"""The rules that decide red or green. Nothing here reads a file or calls an agent."""
