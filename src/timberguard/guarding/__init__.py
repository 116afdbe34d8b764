"""The guard: it holds doubtful new labels out of each retrain. docs/guard.md describes it."""
