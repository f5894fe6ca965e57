"""MATLAB files: SciPy reads those up to v7, and h5py v7.3. Both trust stated sizes, so those are checked first."""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from midsag.core.errors import MidsagError
from midsag.formats.binary import read_first_bytes

_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHAR = 4
_NUMERIC = range(6, 16)
_COMPLEX = 0x800
_MAX_BYTES = 1 << 31  # v7's own limit for a variable
_SYNC_FLUSH = b"\0\0\xff\xff"  # some real files end so, with no checksum
_MAX_COMPRESSION = 1100  # deflate's limit


def read_matlab(path: Path) -> dict[str, Any]:
    """The variables, squeezed. A struct is a dict, and an array of them a list."""
    head = read_first_bytes(path, _HEADER)
    try:
        return _read_hdf5(path) if head[124:] in (b"\0\2IM", b"\2\0MI") else _read_classic(path, head)
    except Exception as error:  # the libraries raise many kinds of error for a damaged file
        raise MidsagError(f"{path}: is damaged, truncated or not a MATLAB file ({error}). Save it again.") from error


def _read_classic(path: Path, head: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    content = memoryview(path.read_bytes())
    if 0 in head[:4]:
        _check_version_4(content)
    else:
        order = "<" if head[126:] == b"IM" else ">"
        for kind, body in _iterate_elements(content[_HEADER:], order):
            if kind == _COMPRESSED:
                inflater, flushed = zlib.decompressobj(), body[-4:] == _SYNC_FLUSH
                [(kind, body)] = _iterate_elements(memoryview(inflater.decompress(body, _MAX_BYTES)), order)
                _require_condition(inflater.eof or flushed)
            _check_element(kind, body, order)
    return {name: value for name, value in loadmat(path, simplify_cells=True).items() if not name.startswith("__")}


def _require_condition(condition: object) -> None:
    if not condition:
        raise ValueError("its stated sizes do not fit its data")


def _check_version_4(content: memoryview) -> None:
    while content:
        order = "<" if int.from_bytes(content[:4], "little") < 1000 else ">"
        kind, rows, columns, imaginary, name = struct.unpack_from(f"{order}5I", content)
        size = 20 + name + rows * columns * (8, 4, 4, 2, 2, 1)[kind // 10 % 10] * (2 if imaginary else 1)
        _require_condition(size <= len(content) and kind % 10 < 2)
        content = content[size:]


def _iterate_elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while content:
        kind, size = struct.unpack_from(f"{order}II", content)
        if kind >> 16:  # up to four bytes share a word with their tag
            _require_condition(kind >> 16 <= 4)
            yield kind & 0xFFFF, content[4 : 4 + (kind >> 16)]
            size = 0
        else:
            _require_condition(8 + size <= len(content))
            yield kind, content[8 : 8 + size]
        content = content[8 + size + (0 if kind == _COMPRESSED else -size % 8) :]


def _check_element(kind: int, body: memoryview, order: str) -> None:
    """SciPy crashes on an unknown type or no dimensions, and allocates any size that an array declares."""
    _require_condition(kind == _MATRIX or kind in _PLAIN_TYPES)
    if kind != _MATRIX or not body:
        return
    parts = list(_iterate_elements(body, order))
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    array_class = flags & 0xFF
    if array_class < _NUMERIC.stop:
        shape = np.frombuffer(parts[1][1], f"{order}u4").tolist()
        _require_condition(len(shape) >= 2 and math.prod(shape) <= len(body))
    if array_class == _CHAR or array_class in _NUMERIC:
        _require_condition(len(parts) == 4 + bool(flags & _COMPLEX) and all(kind != _MATRIX for kind, _ in parts))
    for part in parts:
        _check_element(*part, order)


def _read_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    budget = min(_MAX_COMPRESSION * path.stat().st_size, 2 * _MAX_BYTES)
    seen: dict[Any, Any] = {}

    def read_value(node: Any) -> Any:
        if node.id not in seen:
            seen[node.id] = None  # a damaged file may refer to itself
            seen[node.id] = read_record(node) if isinstance(node, h5py.Group) else read_array(node)
        return seen[node.id]

    def list_members(group: Any) -> dict[str, Any]:
        """Links and outside storage would read other files."""
        return {name: group[name] for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)}

    def read_record(group: Any) -> Any:
        fields = list_members(group)
        values = {name: read_value(field) for name, field in fields.items()}
        if any("MATLAB_class" in field.attrs for field in fields.values()):
            return values
        return [dict(zip(values, item, strict=True)) for item in zip(*values.values(), strict=True)]

    def read_array(dataset: Any) -> Any:
        nonlocal budget
        budget -= dataset.nbytes
        stored = dataset.id.get_storage_size() * (_MAX_COMPRESSION if dataset.compression else 1)
        _require_condition(budget >= 0 and dataset.nbytes <= stored and not dataset.external)
        if h5py.check_ref_dtype(dataset.dtype):
            return [read_value(file[reference]) for reference in dataset[()].ravel()]
        if "MATLAB_empty" in dataset.attrs or dataset.dtype.kind not in "fiu":
            return np.empty(0)
        values = dataset[()].T.squeeze()
        return values.astype("<u2").tobytes().decode("utf-16-le") if _get_matlab_class(dataset) == b"char" else values

    with h5py.File(path, "r", locking=False) as file:
        return {name: read_value(node) for name, node in list_members(file).items() if not name.startswith("#")}


def _get_matlab_class(dataset: Any) -> bytes:
    return bytes(np.bytes_(dataset.attrs.get("MATLAB_class", b"")))
