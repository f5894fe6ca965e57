"""The messages between services, and their encoding."""
