"""A process's connection to the bus."""
