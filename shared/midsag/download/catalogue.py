"""The corpora that `midsag corpus get` knows."""

from pathlib import Path
from typing import NamedTuple


class Archive(NamedTuple):
    source: str | Path  # a URL, or a local copy
    sha256: str | None
    max_bytes: int = 4_000_000_000  # unpacked


class PublicCorpus(NamedTuple):
    archives: tuple[Archive, ...]
    terms: str
    members: str  # a regular expression for the ends of the paths to take from the archive
    # Its group `speaker`, if it has one, names a subdirectory for each speaker.
    config: str  # its corpus.toml; the readers know its axes, units and sensors
    changes: str  # how the directory differs from the archive, which both licences ask to be marked
    repeats: bool = False  # whether texts repeat, with nothing in the names to show it


_PB2007 = PublicCorpus(
    archives=(
        Archive(
            "https://zenodo.org/records/6390598/files/PB2007.zip",
            "123d3fc2f114ab37724c7f05e00a03ff21d7e815f7f957987e8255f56d73f243",
        ),
    ),
    terms="""\
PB2007: one French speaker, 1,109 items, recorded at GIPSA-lab, Grenoble.
Its record gives the licence as CC BY 4.0, and its README as CC BY-SA. To meet both, credit the authors named in
the record, and share what you derive from it on the same terms.
Authors and terms: https://zenodo.org/records/6390598""",
    members=r"(_wav16/item_\d+\.wav|_lab/item_\d+\.lab|_seq/item_\d+\.seq)",
    config='speaker = "PB2007"\ntext = "-text([0-9]+)$"\n',
    changes="Sound, coils and labels are in one folder. Items of the same phones share the number after -text.",
    repeats=True,
)

_SPIRE_PAGE = "https://huggingface.co/datasets/SpireLab/SPIRE_EMA_CORPUS"
_SPIRE_FILES = f"{_SPIRE_PAGE}/resolve/55f21628de95514e3ff22eaccc75e1547d181297"
_SPIRE = PublicCorpus(
    archives=(
        Archive(
            f"{_SPIRE_FILES}/processed.zip",
            "ea1c3440af2b69cef0765b97e1e533ea72dae6029c49a175e1a93761c4236d04",
            max_bytes=12_000_000_000,
        ),
        Archive(f"{_SPIRE_FILES}/audios.zip", "e07eaee117126ebc852593805b865798800a0438dd97cb423f50d1d2b1de2baf"),
    ),
    terms=f"""\
SPIRE-EMA: 38 speakers, 460 English sentences each, by J. Bandekar, S. Udupa and P. K. Ghosh (Interspeech 2024).
The licence is CC BY 4.0: credit the authors, and mark what you change. The download is 4.7 GB.
Authors and terms: {_SPIRE_PAGE}""",
    members=r"(processed|audios)/(?P<speaker>spk\d+)/[\w.-]*\d{4}\.(pt|wav)",
    config='text = "([0-9]{4})$"\n',
    changes="Each speaker has a directory. Six sensors' trimmed positions are CSV files, and the phones are labels.",
)


def _describe_mocha(speaker: str, corrupt: str = "") -> PublicCorpus:
    return PublicCorpus(
        archives=(Archive(f"https://data.cstr.ed.ac.uk/mocha/{speaker}_v1.1.tar.gz", None),),
        terms=f"""\
MOCHA-TIMIT, speaker {speaker}: 460 English sentences, by Alan Wrench.
Copyright 1999 Queen Margaret University College.
It is free for research, teaching and private use. Commercial use needs the authors' written permission.
Keep its licence file with the data, keep the authors' names, and mark what you change. There is no warranty.
The licence file: https://data.cstr.ed.ac.uk/mocha/""",
        members=rf"{speaker}_(?!{corrupt}\.)\d+\.(wav|ema|lab)",
        config=f'speaker = "{speaker}"\n',
        changes="Only sound, coils and labels are kept."
        + f" Sentence {corrupt} is left out, as its tongue tip is corrupt." * bool(corrupt),
    )


CORPORA = {
    "pb2007": _PB2007,
    "mocha-fsew0": _describe_mocha("fsew0"),
    "mocha-msak0": _describe_mocha("msak0", corrupt="118"),
    "spire-ema": _SPIRE,
}
