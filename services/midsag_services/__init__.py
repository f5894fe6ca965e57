"""The midsag processes, the runner that they share, and the command line."""
