"""What is scored, and the one refit behind every reported figure."""
