"""EMU's SSFF tracks. Where each sensor has a file, any one of them opens all of that stem."""

import re
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND
from midsag.formats.binary import parse_header_number, read_first_bytes, read_rows
from midsag.formats.channels import find_sensor_columns, map_own_names, stack_sensors
from midsag.formats.sweep import Convention, Sweep, create_damage_error

MAGIC = b"SSFF --"
PALATE_SUFFIX = ".palxyz"
_COILS = {"TT": "t_tip", "TM": "t_mid", "TB": "t_back", "JAW": "jaw", "UL": "upper_lip", "LL": "lower_lip"}
_TYPES = {"CHAR": "i1", "BYTE": "u1", "SHORT": "i2", "LONG": "i4", "FLOAT": "f4", "DOUBLE": "f8"}
_BYTE_ORDERS = {"IBM-PC": "<", "SPARC": ">"}
_COLUMN = re.compile(rf"(\S+)\s+({'|'.join(_TYPES)})\s+([1-9][0-9]{{0,3}})")


@dataclass(frozen=True)
class _Track:
    start: float
    rate: float
    sensors: dict[str, np.ndarray]


def read_ssff(path: Path, layout: CoilLayout) -> Sweep:
    track = _read_track(path)
    if not track.sensors:
        raise MidsagError(f"{path}: has no columns named NAME_x and NAME_y. Use a track of coil positions.")
    has_siblings = len(track.sensors) == 1 and path.suffix.lower() not in (".ssff", PALATE_SUFFIX)
    sensors = _read_siblings(path, track) if has_siblings else track.sensors
    positions = stack_sensors(list(sensors.values())) * layout.get_unit_mm()
    coils = {coil: name for coil, name in _COILS.items() if name in sensors} or map_own_names(sensors)
    convention = Convention(coils, ("y", "z"), x="backwards") if positions.shape[2] == 3 else Convention(coils)
    return Sweep(tuple(sensors), track.start + np.arange(len(positions)) / track.rate, positions, convention=convention)


def _read_siblings(path: Path, first: _Track) -> dict[str, np.ndarray]:
    [samples] = map(len, first.sensors.values())
    sensors = {}
    for file in _list_files_of_stem(path):
        if file.suffix.lower() in (".ssff", PALATE_SUFFIX) or not file.is_file():
            continue
        if file.suffix[1:] not in _COILS.values() and read_first_bytes(file, len(MAGIC)) != MAGIC:
            continue
        track = first if file == path else _read_track(file)
        if len(track.sensors) == 1:
            [positions] = track.sensors.values()
            if (track.start, track.rate, len(positions)) != (first.start, first.rate, samples):
                raise create_damage_error(path, f"its start, rate or length differs from that of {file.name}")
            sensors[file.suffix[1:]] = positions
    return sensors


def _list_files_of_stem(path: Path) -> list[Path]:
    """A directory is listed once, not per recording, unless its modification time is too recent to be reliable."""
    changed, now = path.parent.stat().st_mtime_ns, time.time_ns()
    return _index_stems(path.parent, path.parent.resolve(), changed if now - changed > 3 * SECOND else now)[path.stem]


@lru_cache(maxsize=1)
def _index_stems(directory: Path, *_version: object) -> dict[str, list[Path]]:
    stems = defaultdict(list)
    for file in sorted(directory.iterdir()):
        stems[file.stem].append(file)
    return stems


def _read_track(path: Path) -> _Track:
    head = read_first_bytes(path)
    end = re.search(rb"\n-{17}\r?\n", head)
    if not end or not head.startswith(MAGIC):
        raise create_damage_error(path, "it has no whole SSFF header")
    lines = re.findall(r"(?m)^(\w+)[ \t]+(.*\S)", head[: end.start()].decode("utf-8", "replace"))
    header = dict(lines)
    order = _BYTE_ORDERS.get(header.get("Machine", ""))
    stated = [_COLUMN.fullmatch(value) for key, value in lines if key == "Column"]
    columns = [column.groups() for column in stated if column]
    if not order or not 0 < len(columns) == len(stated) <= 10_000:
        raise create_damage_error(path, "its header gives no usable Machine or Column")
    rows = read_rows(path, end.end(), np.dtype([("", order + _TYPES[kind], (int(n),)) for _, kind, n in columns]))
    names = [name for name, _, _ in columns]
    fields = [rows[f"f{index}"] for index in range(len(columns))]
    sensors = {
        name: np.hstack([fields[index][:, :1] for index in axes])
        for name, axes in find_sensor_columns(path, names).items()
    }
    start = parse_header_number(path, header, "Start_Time", minimum=-1e6)
    return _Track(start, parse_header_number(path, header, "Record_Freq"), sensors)
