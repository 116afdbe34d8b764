"""A review that lasts over several runs: its sheets, and the store of its answers."""

from timberguard.reviewing.folder import ReviewFolder, folder_of, load_answers

__all__ = ["ReviewFolder", "folder_of", "load_answers"]
