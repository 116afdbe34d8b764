"""The guard of a table in a file: reading each batch like the first, its sheets, and the training table."""
