"""The audit: attacks, scan, defenses and certificate, planned to fit a time limit."""
