"""Running a stage as a service on the bus."""
