"""A study's index: a table with a row for each recording, such as its speaker, text and group."""

import csv
from collections import Counter
from pathlib import Path, PureWindowsPath

from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.corpus.recordings import Recording
from midsag.formats.text_files import decode_text, split_table_rows

DEFAULT_NAME = "index.csv"
TEXT_TITLES = ("text", "transcript", "sentence", "word")  # in order of preference
_FILE_TITLES = ("file", "filename", "file name", "file_name", "path", "recording", "stem")
_MAX_BYTES = 100_000_000


class IndexTable:
    """Titles are in lower case. A row names its file by a path from the table's directory, or by its name alone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        titles, rows = _read_rows(path)
        file_title = next(title for title in _FILE_TITLES if title in titles)
        self.titles = [title for title in titles if title and title != file_title]
        self._rows: dict[str, list[tuple[tuple[str, ...], dict[str, str]]]] = {}  # by the file's stem
        for number, cells in rows:
            if any(cells[len(titles) :]):
                raise MidsagError(f"{path}: line {number} has more cells than the header. Put its text in quotes.")
            row = dict(zip(titles, cells + [""] * len(titles), strict=False))
            file = PureWindowsPath(row[file_title].casefold())  # which takes either slash
            for stem in {file.stem, file.name}:
                self._rows.setdefault(stem, []).append((file.parts[:-1], {title: row[title] for title in self.titles}))

    def find_row(self, recording: Recording) -> dict[str, str]:
        directories = tuple(part.casefold() for part in recording.directory.absolute().parts)
        candidates = self._rows.get(recording.stem.casefold(), [])
        rows = [row for parts, row in candidates if not parts or directories[-len(parts) :] == parts]
        if not rows or any(row != rows[0] for row in rows):
            raise MidsagError(f"{self.path}: has {len(rows)} rows for {recording}. Give it one.")
        return rows[0]


def _read_rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header's titles, and the rows below it with their line numbers."""
    require_file(path)
    if path.stat().st_size > _MAX_BYTES:
        raise MidsagError(f"{path}: is over {_MAX_BYTES // 10**6} MB, too large for an index. Split the study.")
    text = decode_text(path.read_bytes())
    for delimiter in "\t;,":
        try:
            rows = split_table_rows(text, delimiter)
        except csv.Error:
            continue
        for index, (_, cells) in enumerate(rows):
            titles = [cell.casefold() for cell in cells]
            if sum(map(bool, titles)) > 1 and set(titles) & set(_FILE_TITLES):
                if repeated := [title for title, count in Counter(titles).items() if title and count > 1]:
                    raise MidsagError(f"{path}: has two columns called {repeated[0]}. Rename one.")
                return titles, [(number, cells) for number, cells in rows[index + 1 :] if any(cells)]
    raise MidsagError(f"{path}: has no header with `file` and another column. Save it as CSV, with file,speaker,text.")
