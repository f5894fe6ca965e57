"""Phone labels: a label file with times, or a `.phones` file without."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from midsag.config.corpus import CONFIG_NAME, read_config
from midsag.core.errors import MidsagError
from midsag.formats.labels import Interval, read_tiers
from midsag.formats.text_files import decode_text
from midsag.formats.textgrid import Tier
from midsag.phones import LONG_PAUSE, PAUSES, SHORT_PAUSE, Phone, slice_phones

# Where a recording has several label files, the earliest kind here is used.
LABEL_SUFFIXES = (".textgrid", ".lab", ".mau", ".esps", ".xlab", ".segs", ".rec", ".phones")
_PAUSE_MARKS = dict.fromkeys(
    ("sil", "silence", "pau", "#", "h#", "__", "<sil>", "<p:>", "breath"), LONG_PAUSE
) | dict.fromkeys(("sp", "_"), SHORT_PAUSE)
# In order of preference. WebMAUS names its word tiers ORT-MAU and KAN-MAU; EMU has both Phoneme and Phonetic.
_PHONE_TIER_NAMES = ("^phones$", "^(mau|phonetic)$", r"\b(phon(e|eme|ème|etic|o)?s?|phn|segments?|(?<!-)mau)\b")
_PHONE_TIERS = [re.compile(name, re.IGNORECASE) for name in _PHONE_TIER_NAMES]
_MAX_SHORT_PAUSE = 0.2  # seconds


class Labels(NamedTuple):
    """Timed phones, untimed phones, or neither."""

    phones: tuple[Phone, ...] | None = None
    transcript: tuple[str, ...] | None = None


def read_labels(path: Path, rate: int, rows: int) -> Labels:
    """Read the labels of an utterance with the given row count."""
    if path.suffix.lower() == ".phones":
        return Labels(transcript=read_transcript(path))
    intervals = read_intervals(path)
    if not any(interval.label and round(interval.start * rate) < rows for interval in intervals):
        raise MidsagError(
            f"{path}: has no phone within the recording's {rows / rate:.2f} s. Label it, or move it away."
        )
    return Labels(phones=convert_intervals(intervals, rate, rows))


def read_transcript(path: Path) -> tuple[str, ...]:
    try:
        labels = decode_text(path.read_bytes()).split()
    except OSError as error:
        raise MidsagError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    if not labels:
        raise MidsagError(f"{path}: is empty. Write the phones with spaces between them, or move it away.")
    if any("\0" in label for label in labels):
        raise MidsagError(f"{path}: is not a text file. Save it as plain text, or move it away.")
    return tuple(map(normalise_label, labels))


def read_intervals(path: Path | str) -> list[Interval]:
    """The phones of a label file or an MVIEW file, as they are written there."""
    path = Path(path)
    if path.suffix.lower() == ".mat":
        from midsag.formats.mview import read_embedded_phones

        return [Interval(*phone) for phone in read_embedded_phones(path)]
    tiers = read_tiers(path)
    if name := read_config(path.parent).labels.tier:
        chosen = [tier for tier in tiers if tier.name.casefold() == name.casefold()] or tiers * (len(tiers) == 1)
    else:
        matches = ([tier for tier in tiers if pattern.search(tier.name.replace("_", " "))] for pattern in _PHONE_TIERS)
        chosen = next(filter(None, matches), tiers)
    if len(chosen) != 1:
        raise MidsagError(
            f"{path}: it is not clear which tier has the phones (interval tiers: "
            f'{", ".join(tier.name for tier in tiers) or "none"}). Name it in {CONFIG_NAME}: `labels.tier = "NAME"`.'
        )
    return chosen[0].intervals


def read_spoken_phones(path: Path) -> tuple[str, ...]:
    is_untimed = path.suffix.lower() == ".phones"
    labels = read_transcript(path) if is_untimed else [interval.label for interval in read_intervals(path)]
    return tuple(label for label in map(normalise_label, labels) if label not in PAUSES)


def convert_intervals(intervals: Iterable[Interval], rate: int, rows: int) -> tuple[Phone, ...]:
    """Phones that cover every row. One that is shorter than a row is kept, with no rows."""
    spans: list[Interval] = []
    for start, end, label in (interval for interval in intervals if interval.label):
        reached = spans[-1].end if spans else 0
        if round(start * rate) > round(reached * rate):
            short = spans and start - reached <= _MAX_SHORT_PAUSE
            spans.append(Interval(reached, start, SHORT_PAUSE if short else LONG_PAUSE))
        spans.append(Interval(start, end, normalise_label(label)))
    spans.append(Interval(spans[-1].end if spans else 0, max(rows / rate, 0), LONG_PAUSE))
    phones: list[Phone] = []
    for _, end, label in spans:
        first = phones[-1].stop if phones else 0
        stop = max(round(end * rate), first)
        if phones and label in PAUSES and phones[-1].label in PAUSES and stop > first:
            before = phones.pop()
            first, label = before.start, label if label == before.label else LONG_PAUSE
        if stop > first or label not in PAUSES:
            phones.append(Phone(label, first, stop))
    return slice_phones(phones, 0, rows)


def normalise_label(label: str) -> str:
    return _PAUSE_MARKS.get(label.lower(), unicodedata.normalize("NFC", label))


def read_timed_tiers(path: Path) -> list[Tier]:
    if path.suffix.lower() == ".mat":
        return [Tier("phones", read_intervals(path))]
    return [] if path.suffix.lower() == ".phones" else read_tiers(path)
