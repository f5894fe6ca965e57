"""A directory of recordings and its files."""
