"""A probe on a large speech model, for files."""
