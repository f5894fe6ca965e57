"""Binary rows under a text header. Sizes in a header are validated before allocation."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from midsag.formats.sweep import create_damage_error

MAX_HEADER = 1 << 20


def read_first_bytes(path: Path, count: int = MAX_HEADER) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def parse_header_number(
    path: Path, header: Mapping[str, str], key: str, minimum: float = 1, maximum: float = 1e6
) -> float:
    try:
        value = float(header[key])
    except (KeyError, ValueError):
        value = np.nan
    if not minimum <= value <= maximum:
        raise create_damage_error(path, f"its header gives no usable {key}")
    return value


def read_rows(path: Path, start: int, row: np.dtype, claimed: int | None = None) -> np.ndarray:
    """Read the rest of the file, which must be complete rows, as many as the header declares."""
    size = path.stat().st_size - start
    count, rest = divmod(size, row.itemsize)
    if size <= 0:
        raise create_damage_error(path, "it has no samples after its header")
    if claimed not in (None, count):
        raise create_damage_error(path, f"its header claims {claimed} samples, and it holds {count}")
    if rest:
        raise create_damage_error(path, f"it ends inside sample {count + 1}")
    return np.fromfile(path, row, offset=start)
