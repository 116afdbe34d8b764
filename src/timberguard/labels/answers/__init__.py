"""What a reviewer said, and what that means for the rows that nobody checked."""
