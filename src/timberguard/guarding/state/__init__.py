"""What a guard remembers, and its folder. Files are only ever added, and `state.json` names those that count."""
