"""A `.mat` file that holds one plain matrix of samples × channels."""

import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from midsag.core.errors import MidsagError
from midsag.formats.binary import read_first_bytes

_HEADER, _TAG, _HEAD_BYTES = 128, 8, 1024  # bytes
_COMPRESSED = 15
_NUMERIC_CLASSES = range(6, 16)


@dataclass(frozen=True)
class Matrix:
    path: Path
    values: np.ndarray
    header: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def find_column(self, name: str) -> int | None:
        return None

    def get_unit(self, column: int) -> str | None:
        return None

    def get_numbers(self, column: int) -> np.ndarray:
        return self.values[:, column].astype(np.float64)


def is_lone_matrix(path: Path) -> bool:
    """Whether its first bytes show that it holds numbers and nothing else. Where they cannot, False."""
    try:
        head = read_first_bytes(path, _HEAD_BYTES)
        kind, size = struct.unpack_from("<II", head, _HEADER)
        if head[_HEADER - 4 : _HEADER] != b"\0\1IM" or _HEADER + _TAG + size != path.stat().st_size:
            return False
        variable = zlib.decompressobj().decompress(head[_HEADER + _TAG :]) if kind == _COMPRESSED else head[_HEADER:]
        return variable[2 * _TAG] in _NUMERIC_CLASSES
    except (OSError, IndexError, struct.error, zlib.error):
        return False


def get_only_matrix(path: Path, variables: dict[str, Any]) -> Matrix:
    matrices = [
        value
        for value in variables.values()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.ndim == 2 and min(value.shape) > 1
    ]
    if len(matrices) != 1:
        raise MidsagError(f"{path}: contains {len(matrices)} matrices. Save one, of samples × channels.")
    return Matrix(path, matrices[0])
