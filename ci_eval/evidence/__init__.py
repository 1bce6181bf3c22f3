"""What is seen beside the response while a trial runs."""
