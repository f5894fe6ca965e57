"""Running a model over files."""
