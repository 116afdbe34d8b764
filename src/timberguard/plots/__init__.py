"""Figures from plain tables. None of them touches pyplot or Matplotlib's global settings for good."""
