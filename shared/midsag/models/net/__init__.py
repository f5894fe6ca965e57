"""A small causal network."""
