"""A process that imports the agent's libraries, and is forked for each worker, which imports the agent. Linux only."""
