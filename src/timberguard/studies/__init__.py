"""The reproductions of the two papers."""
