"""What a guard remembers, and its folder. Files are only added, and `state.json` names those that count."""
