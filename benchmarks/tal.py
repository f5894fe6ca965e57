"""The TaL samples (real lip video, speech and ultrasound) as a midsag corpus. Usage: python benchmarks/tal.py FOLDER"""

import os
import sys
from pathlib import Path

CONFIG = """region = [0, 0, 1, 1]

[coils]
rate = 60
scale = 0.4
offset_file = { suffix = ".param", key = "TimeInSecsOfFirstFrame" }

[coils.sensors]
TT = "tongueTip1"
TM = "tongueDorsum2"
TB = "tongueBody1"
"""


def link_tal(data: Path, directory: Path) -> Path:
    """Create `directory`/tal, with links to the recordings and a corpus.toml."""
    corpus = directory / "tal"
    corpus.mkdir(parents=True)
    for source in (data / "tal").iterdir():
        (corpus / source.name).symlink_to(source.resolve())
    (corpus / "corpus.toml").write_text(CONFIG)
    return corpus


if __name__ == "__main__":
    print(link_tal(Path(os.environ["MIDSAG_DATA"]), Path(sys.argv[1])))
