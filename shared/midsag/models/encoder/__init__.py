"""The pretrained speech encoder, and the estimators that are built on it."""
