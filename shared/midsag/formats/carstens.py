"""Carstens AG500 and AG501 `.pos`."""

import re
from pathlib import Path

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.formats.binary import parse_header_number, read_first_bytes, read_rows
from midsag.formats.sweep import Convention, Sweep, create_damage_error, number_sensors

MAGIC = b"AG50x"
_VALUES = 7  # x, y, z, phi, theta, rms, extra
_AG500_CHANNELS, _AG500_RATE = 12, 200
_MAX_POSITION_MM = 1e5


def read_carstens(path: Path, layout: CoilLayout) -> Sweep:
    head = read_first_bytes(path)
    has_header = head.startswith(MAGIC)
    start, channels, rate = (
        _parse_header(path, head) if has_header else (0, _AG500_CHANNELS, layout.rate or _AG500_RATE)
    )
    positions = read_rows(path, start, np.dtype(("<f4", (channels, _VALUES))))[..., :3].astype(np.float64)
    if not has_header and (abs(positions[:100]) > _MAX_POSITION_MM).mean() > 0.01:
        raise create_damage_error(path, "it has neither an AG501's header nor an AG500's positions")
    positions[~positions.any(axis=2)] = np.nan  # unused channels
    times = np.arange(len(positions)) / rate
    return Sweep(
        number_sensors(channels), times, positions * layout.get_unit_mm(), convention=Convention(axes=("x", "z"))
    )


def _parse_header(path: Path, head: bytes) -> tuple[int, int, float]:
    opening = re.match(rb"AG50xDATA_V\d{3}\n(\d{8})\n", head)
    if not opening:
        raise create_damage_error(path, "its header does not give its own size")
    size = int(opening[1])
    header = dict(re.findall(r"(?m)^(\w+)=(.*)$", head[:size].decode("latin-1")))
    channels = int(parse_header_number(path, header, "NumberOfChannels", maximum=1000))
    return size, channels, parse_header_number(path, header, "SamplingFrequencyHz")
