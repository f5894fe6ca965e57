"""The recipe that makes the base model from sound files and transcripts."""
