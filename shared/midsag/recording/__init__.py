"""Recordings of the bus, as MCAP files."""

from midsag.recording.reader import RecordingReader
from midsag.recording.writer import RecordingWriter

__all__ = ["RecordingReader", "RecordingWriter"]
