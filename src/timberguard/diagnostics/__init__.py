"""What the data says about each row: flip effects, indicators of poisoning and the scan."""
