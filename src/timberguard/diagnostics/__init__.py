"""What each row does to a tree: flip effects, the annotation of Timber, and indicators of poisoning."""
