"""Adapting a model to a new speaker from a minute of speech."""
