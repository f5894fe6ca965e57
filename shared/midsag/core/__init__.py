"""Base utilities: time, errors, files, arrays and the operating system."""
