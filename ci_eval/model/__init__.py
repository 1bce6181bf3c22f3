"""What an agent did, and what a report holds. These records are also the JSON report."""
