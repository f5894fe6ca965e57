"""Finding a study's recordings, with each one's speaker, transcript and labels."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from midsag.analysis.alignment import Alignment, align_sound
from midsag.analysis.index_table import DEFAULT_NAME, TEXT_TITLES, IndexTable
from midsag.analysis.transcripts import read_transcript
from midsag.config.corpus import CONFIG_NAME, read_config
from midsag.core.errors import MidsagError
from midsag.core.outcomes import Outcome
from midsag.corpus.recordings import Recording, find_recording, list_file_names, list_recordings


@dataclass(frozen=True)
class Item:
    recording: Recording
    name: str  # its path from the directory that was given, without a suffix
    speaker: str
    text: str | None
    attributes: dict[str, str]  # its other cells in the index

    @property
    def textgrid_name(self) -> str:
        return f"{self.name}.TextGrid"

    def align_transcript(self) -> Alignment:
        text = self.text or read_transcript(self.recording)
        return align_sound(self.recording.read_sound(), text, str(self.recording))


def collect_items(
    paths: Sequence[Path], text: str | None = None, index: Path | None = None, speaker_pattern: str | None = None
) -> tuple[list[Item], list[Outcome]]:
    """Directories are searched with their subdirectories. The outcomes are those of what cannot be used."""
    try:
        pattern = re.compile(speaker_pattern) if speaker_pattern else None
    except re.error as error:
        raise MidsagError(f"The speaker pattern {speaker_pattern!r} is no regular expression: {error}.") from error
    read_index, list_names, get_config = cache(IndexTable), cache(list_file_names), cache(read_config)
    items, outcomes = {}, []
    for path in paths:
        root = path if path.is_dir() else path.parent
        index_path = index or root / DEFAULT_NAME
        table = read_index(index_path) if index or index_path.is_file() else None
        outcomes.append(outcome := Outcome())
        recordings = []
        with outcome.catch_failure(path):
            recordings = _search_directory(path) if path.is_dir() else [find_recording(path, list_names)]
        for recording in recordings:
            outcomes.append(outcome := Outcome())
            with outcome.catch_failure(recording):
                row, directory = dict(table.find_row(recording)) if table else {}, recording.directory
                text_title = next((title for title in TEXT_TITLES if title in row), "")
                name = (directory.relative_to(root) / recording.stem).as_posix()
                speaker = _match_speaker(pattern, name) if pattern else ""
                speaker = row.pop("speaker", "") or speaker or get_config(directory).speaker or directory.resolve().name
                row_text = row.pop(text_title, None)
                items[directory.resolve() / recording.stem] = Item(recording, name, speaker, text or row_text, row)
    return _qualify_names(list(items.values())), [outcome for outcome in outcomes if outcome.failures]


def _match_speaker(pattern: re.Pattern[str], name: str) -> str:
    if not (match := pattern.search(name)):
        raise MidsagError(f"{name}: does not match the speaker pattern {pattern.pattern!r}. Change the pattern.")
    return match[match.lastindex or 0]


def _search_directory(root: Path) -> list[Recording]:
    recordings = []
    for directory, subdirectories, _ in os.walk(root):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
        recordings += list_recordings(Path(directory))
    # A table with neither sound nor labels is an index or a result, not a recording.
    if not (recordings := [item for item in recordings if item.audio or item.video or (item.coils and item.labels)]):
        raise MidsagError(f"{root}: contains no recording. Check the directory.")
    return recordings


def _qualify_names(items: list[Item]) -> list[Item]:
    """Where two given directories hold the same names, each name starts at their common directory."""
    if max(Counter(item.name.casefold() for item in items).values(), default=0) < 2:
        return items
    paths = [item.recording.directory.absolute() / item.recording.stem for item in items]
    root = os.path.commonpath([path.parent for path in paths])
    return [replace(item, name=path.relative_to(root).as_posix()) for item, path in zip(items, paths, strict=True)]


def list_input_files(items: Iterable[Item]) -> Iterator[Path]:
    for item in items:
        files = (item.recording.audio, item.recording.video, item.recording.coils, item.recording.labels)
        yield from filter(None, (*files, item.recording.directory / CONFIG_NAME))
