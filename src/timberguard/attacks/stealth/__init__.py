"""Small attacks that the overall score hides: slices and backdoors."""
