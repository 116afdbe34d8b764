"""The audit and the reproductions: which cells to run."""
