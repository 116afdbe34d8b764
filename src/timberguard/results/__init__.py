"""An audit's result as types, and its stored form in every format version."""
