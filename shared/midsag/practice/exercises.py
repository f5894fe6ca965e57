"""A teacher's list: on each line or row, what to say and then, if there is one, its /IPA/ or a sound file."""

import csv
import os
import re
import unicodedata
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.formats.text_files import decode_text, split_table_rows

MAX_BYTES, MAX_EXERCISES, MAX_LETTERS = 2**18, 500, 300
_SEPARATORS = "=:;,|\t"
_EDGES = f'{_SEPARATORS} \u00a0"“”'
_IPA = re.compile(r"(?<!\w)[/\[]\s*([^/\[\]]+?)\s*[/\]]$")
_FILE = re.compile(rf'[^{_SEPARATORS}"“”]+\.(wav|flac|ogg|oga|opus|mp3|m4a|aac|aiff?|caf|wma|amr|sph|au)$', re.I)
_PROMPT_TITLES = {"prompt", "prompts", "exercise", "exercises", "word", "words", "text", "sentence"}
_OTHER_TITLES = {"target", "ipa", "phone", "sound", "file", "audio", "note", "notes", "comment"}


class Exercise(Struct, frozen=True):
    """With neither `phone` nor `sound`, the prompt is the target's text."""

    prompt: str
    phone: str = ""  # one phone or more, in IPA
    sound: str = ""  # relative to the list's directory
    group: str = ""  # of the built-in exercises


def read_exercises(path: Path) -> list[Exercise]:
    require_file(path)
    try:
        with path.open("rb") as file:
            exercises = parse_exercises(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise MidsagError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    for exercise in exercises:
        if exercise.sound:
            resolve_sound_path(path, exercise.sound)
    return exercises


def resolve_sound_path(exercises: Path, name: str) -> Path:
    """Where the sound of that name is, which must be inside the directory of the list, also after links."""
    directory = exercises.parent.resolve()
    path = Path(os.path.realpath(directory / name))
    if not path.is_relative_to(directory):
        raise MidsagError(f"{exercises}: {name} is outside its directory. Copy the sound into that directory.")
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises at a name that is too long)
        raise MidsagError(
            f"{exercises}: names {name}, which is not in its directory. Add the file, or correct the name."
        )
    return path


def parse_exercises(content: bytes, name: str) -> list[Exercise]:
    if len(content) > MAX_BYTES:
        raise MidsagError(f"{name}: is over {MAX_BYTES // 1024} kB, too long for a list of exercises. Split it.")
    text = unicodedata.normalize("NFC", decode_text(content))
    if "\0" in text or text.startswith("{\\rtf"):
        raise MidsagError(f"{name}: is not plain text. Save it as text or CSV.")
    if name.lower().endswith((".csv", ".tsv")) or "\t" in text.strip():
        lines = _read_table_lines(text, name)
    else:
        lines = list(enumerate(text.splitlines(), 1))
    exercises = [
        parse_exercise(line, f"{name}, line {number}")
        for number, line in lines
        if line.strip(_EDGES).strip()[:1] not in ("", "#")
    ]
    if not 0 < len(exercises) <= MAX_EXERCISES:
        raise MidsagError(f"{name}: has {len(exercises)} exercises. Give 1 to {MAX_EXERCISES}, one a line.")
    return exercises


def parse_exercise(line: str, location: str) -> Exercise:
    if len(line := _trim_text(line)) > MAX_LETTERS:
        raise MidsagError(f"{location}: is over {MAX_LETTERS} letters long. Give one short exercise a line.")
    if ipa := _IPA.search(line):
        prompt = line[: ipa.start()].rstrip(' "“”')
        # With no separator, IPA that follows several words is the last word of a sentence.
        if len(prompt.split()) < 2 or prompt[-1] in _SEPARATORS:
            return Exercise(_trim_text(prompt) or f"/{ipa[1]}/", phone=ipa[1])
    if not (file := _FILE.search(line)):
        return Exercise(line)
    sound = PureWindowsPath(file[0].strip())  # which takes either slash
    if sound.anchor or ".." in sound.parts:
        raise MidsagError(
            f"{location}: {file[0].strip()} is outside the list's directory. Copy it in, and give its name."
        )
    return Exercise(_trim_text(line[: file.start()]) or sound.stem, sound=sound.as_posix())


def _trim_text(text: str) -> str:
    """A quotation mark at an edge stays if it closes or opens a quotation inside."""
    stripped = text.strip().strip(_EDGES)
    if sum(map(stripped.count, '"“”')) % 2:
        return text.strip().strip(f"{_SEPARATORS} \u00a0")
    return stripped


def _read_table_lines(text: str, name: str) -> list[tuple[int, str]]:
    """Each row as a line `prompt = target`, with its number. Titles, the header and other columns are dropped."""
    try:
        tables = {delimiter: split_table_rows(text, delimiter) for delimiter in "\t;,"}
    except csv.Error as error:
        raise MidsagError(f"{name}: is not a table ({error}). Save it as CSV.") from error
    delimiter = max(tables, key=lambda delimiter: _score_table(tables[delimiter]))
    rows = tables[delimiter]
    header_index = next((index for index, (_, cells) in enumerate(rows) if _is_header(cells)), -1)
    titles = [cell.lower() for cell in rows[header_index][1]] if header_index >= 0 else []
    column = next((index for index, title in enumerate(titles) if title in _PROMPT_TITLES), None)
    lines = []
    for number, cells in rows[header_index + 1 :]:
        if column is None:
            first = next((index for index, cell in enumerate(cells) if cell), 0)
            prompt = f"{delimiter} ".join(takewhile(lambda cell: cell and not _is_target(cell), cells[first:]))
        else:
            prompt = "".join(cells[column : column + 1])
        lines.append((number, f"{prompt} = {next(filter(_is_target, cells), '')}"))
    return lines


def _score_table(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    split_rows = [cells for _, cells in rows if len(cells) > 1]
    return sum(_is_header(cells) or any(map(_is_target, cells)) for cells in split_rows), len(split_rows)


def _is_header(cells: list[str]) -> bool:
    titles = {cell.lower() for cell in cells if cell}
    return bool(titles & _PROMPT_TITLES and titles & _OTHER_TITLES) or titles in ({"prompt"}, {"exercise"})


def _is_target(cell: str) -> bool:
    return bool(_IPA.fullmatch(cell) or _FILE.fullmatch(cell))
