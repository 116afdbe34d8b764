"""Fitting a user's model as they would, and reading the result."""
