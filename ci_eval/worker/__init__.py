"""Code that runs beside the agent, in its interpreter: Python 3.9 or newer, with the standard library alone."""
