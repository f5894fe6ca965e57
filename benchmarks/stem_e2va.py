"""The STEM-E2VA samples (real speech and EMA) as midsag corpora. Usage: python benchmarks/stem_e2va.py FOLDER"""

import os
import sys
from pathlib import Path

from midsag.core.operating_system import create_symlink

SPEAKERS = ("DPM", "CXYF")
# Each sensor has six columns, of which X (forwards) is the first and Z (up) the third.
CONFIG = r"""text = '(\d\d)$'

[coils]
rate = 250

[coils.columns]
UL = [1, 3]
LL = [7, 9]
TB = [25, 27]
TM = [31, 33]
TT = [37, 39]
"""


def link_corpus(data: Path, speaker: str, directory: Path) -> Path:
    """Create `directory`/`speaker`, with links to the recordings and a corpus.toml."""
    corpus = directory / speaker
    corpus.mkdir(parents=True, exist_ok=True)
    for source in (data / "stem-e2va" / speaker).iterdir():
        if not (corpus / source.name).exists():
            create_symlink(corpus / source.name, source.resolve())
    (corpus / "corpus.toml").write_text(CONFIG)
    return corpus


if __name__ == "__main__":
    for name in SPEAKERS:
        print(link_corpus(Path(os.environ["MIDSAG_DATA"]), name, Path(sys.argv[1])))
