"""The synthetic speaker that ships with midsag."""

from pathlib import Path

import midsag

SPEAKER = Path(midsag.__file__).parent / "synth" / "speaker"
MODEL = SPEAKER / "demo.midsag"
SOURCES = {
    "capture-audio": str(SPEAKER / "demo" / "demo.ogg"),
    "capture-video": str(SPEAKER / "demo" / "demo.mp4"),
    "capture-coils": str(SPEAKER / "demo" / "demo.csv"),
}
