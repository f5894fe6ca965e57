"""The schema of corpus.toml."""
