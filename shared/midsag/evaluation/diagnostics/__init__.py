"""The numbers that the two papers drew from their results."""
