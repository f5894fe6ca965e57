"""The synthetic speaker: its words, voice, coils and face."""
