"""Text that people save with editors and spreadsheets, and text that goes into a spreadsheet."""

import csv
import io
import re

QUOTED_CELL = r'"(?:[^"]|"")*+"'
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]  # for a file with no byte-order mark
# A spreadsheet may also split a cell at a semicolon or a tab.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])')


def decode_text(content: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    # It logs a decoding warning for empty content.
    return (UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or "") if content else ""


def split_lines(text: str) -> list[str]:
    """Split at LF, CRLF and CR only. The last item is empty if the text ends with one."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def split_table_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """Each row's line number and cells, with whitespace collapsed, less Excel's `sep=` line. Raises `csv.Error`."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
    return [(number, cells) for number, cells in rows if not "".join(cells).lower().startswith("sep=")]


def unquote_cell(cell: str) -> str:
    """Undo a spreadsheet's quoting. An unpaired quote, such as SAMPA's stress mark, is kept."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(QUOTED_CELL, cell) else cell


def escape_formula(cell: str) -> str:
    """Prevent spreadsheets from interpreting the text as a formula."""
    return _FORMULA_START.sub("'", cell)
