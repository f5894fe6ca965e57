"""Reading sound, and its features."""
