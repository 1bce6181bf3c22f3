"""Which edits a pull request made to what the model sees, and which of them broke a case."""
