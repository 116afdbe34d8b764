"""Labelled rows with what is known of each, and their split into training and test rows."""

from timberguard.data.dataset import Dataset

__all__ = ["Dataset"]
