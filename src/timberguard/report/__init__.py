"""Results as an HTML page, Markdown and JSON."""
