"""Edinburgh Speech Tools tracks, binary and text, and MOCHA-TIMIT's with or without their header."""

import re
from pathlib import Path

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.core.errors import MidsagError
from midsag.formats.binary import parse_header_number, read_first_bytes, read_rows
from midsag.formats.channels import find_sensor_columns, gather_positions, map_own_names
from midsag.formats.sweep import Convention, Sweep, create_damage_error
from midsag.formats.table import Table, parse_table

MAGIC = b"EST_File"
_MOCHA_HALVES = (("ui", "li", "ul", "ll", "tt"), ("tb", "td", "v", "", "bn"))
_MOCHA_CHANNELS = [name and f"{name}_{axis}" for half in _MOCHA_HALVES for axis in "xy" for name in half]
# Its "tb" is the blade.
_MOCHA = Convention({"TT": "tt", "TM": "tb", "TB": "td", "JAW": "li", "UL": "ul", "LL": "ll"}, x="backwards")
_MOCHA_MM = 0.01


def read_est(path: Path, layout: CoilLayout) -> Sweep:
    head = read_first_bytes(path)
    end = re.search(rb"EST_Header_End[ \t\r]*\n", head)
    if not end:
        raise create_damage_error(path, "its header has no end")
    header = dict(re.findall(r"(?m)^(\w+)[ \t]+(.*\S)", head[: end.start()].decode("utf-8", "replace")))
    frames = int(parse_header_number(path, header, "NumFrames", maximum=np.iinfo(np.int64).max))
    channels = int(parse_header_number(path, header, "NumChannels", maximum=100_000))
    has_flags = header.get("BreaksPresent", "false") != "false"
    width = 1 + has_flags + channels
    if header.get("DataType") == "binary":
        order = {"01": "<", "10": ">"}.get(header.get("ByteOrder", ""))
        if not order:
            raise create_damage_error(path, "its header gives no usable ByteOrder")
        rows = read_rows(path, end.end(), np.dtype((f"{order}f4", (width,))), frames).astype(np.float64)
    else:
        text = "\n" * head.count(b"\n", 0, end.end()) + path.read_bytes()[end.end() :].decode("latin-1")
        rows = parse_table(path, text).get_matrix(width, "its header")
        if len(rows) != frames:
            raise create_damage_error(path, f"its header claims {frames} samples, and it holds {len(rows)}")
    names = [header.get(f"Channel_{channel}", "") for channel in range(channels)]
    return _create_sweep(path, rows, has_flags, names, layout)


def is_bare_mocha(table: Table) -> bool:
    return table.path.suffix.lower() == ".ema" and not table.header and table.width == 2 + len(_MOCHA_CHANNELS)


def read_bare_mocha(table: Table, layout: CoilLayout) -> Sweep:
    return _create_sweep(table.path, table.get_matrix(table.width, "MOCHA"), True, _MOCHA_CHANNELS, layout)


def _create_sweep(path: Path, rows: np.ndarray, has_flags: bool, names: list[str], layout: CoilLayout) -> Sweep:
    sensors = find_sensor_columns(path, names)
    if not sensors:
        raise MidsagError(f"{path}: has no channels named NAME_x and NAME_y. Use a track of coil positions.")
    positions = gather_positions(sensors.values(), lambda channel: rows[:, 1 + has_flags + channel])
    if has_flags:
        positions[rows[:, 1] == 0] = np.nan
    if set(_MOCHA.coils.values()) <= set(sensors):
        convention, unit = _MOCHA, _MOCHA_MM
    else:
        convention, unit = Convention(map_own_names(sensors), ("x", "xyz"[positions.shape[2] - 1])), 1.0
    return Sweep(tuple(sensors), rows[:, 0], positions * layout.get_unit_mm(unit), convention=convention)
