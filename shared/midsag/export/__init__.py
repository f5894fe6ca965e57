"""Writing estimates for other tools."""
