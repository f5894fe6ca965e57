"""A corpus's features and targets, in memory."""
