"""Refit the model and measure it: damage curves and defense comparisons."""
