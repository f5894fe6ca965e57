"""Finding sensors among channels with names such as `TT_x`, `Ch1 Z [mm]` or `tt_posy`."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from midsag.core.coils import STANDARD
from midsag.core.errors import MidsagError
from midsag.formats.sweep import parse_sensor_number

_AXIS = re.compile(r"(.{1,80}?)(?:[ _.-]{0,3}pos|[ _.-]p)?[ _.-]{0,3}([xyz])(?:\s*[(\[].*)?", re.IGNORECASE)
_ORIENTATION = re.compile(r"[ _.-](o|ori|q)$", re.IGNORECASE)


def find_sensor_columns(path: Path, titles: Sequence[str]) -> dict[str, list[int]]:
    """The columns of x, y and perhaps z, for each sensor that has the first two."""
    names: dict[str, str] = {}
    columns_by_sensor: dict[str, dict[str, int]] = {}
    for column, title in enumerate(titles):
        match = _AXIS.fullmatch(title.strip())
        if match and not _ORIENTATION.search(match[1]):
            axes = columns_by_sensor.setdefault(names.setdefault(match[1].casefold(), match[1]), {})
            if axes.setdefault(match[2].lower(), column) != column:
                raise MidsagError(f"{path}: has 2 columns called {title}. Rename all but one.")
    for name, axes in columns_by_sensor.items():
        if name.upper() in STANDARD and (missing := sorted({"x", "y"} - set(axes))):
            raise MidsagError(
                f"{path}: has no column {name}_{missing[0]}. Check its header, or list the columns under "
                "[coils.columns] in corpus.toml."
            )
    return {
        name: [axes[axis] for axis in sorted(axes)]
        for name, axes in columns_by_sensor.items()
        if {"x", "y"} <= set(axes)
    }


def gather_positions(sensors: Iterable[Sequence[int]], numbers: Callable[[int], np.ndarray]) -> np.ndarray:
    """Samples × sensors × axes, from each sensor's columns."""
    return stack_sensors([np.column_stack([numbers(column) for column in columns]) for columns in sensors])


def stack_sensors(tracks: Sequence[np.ndarray]) -> np.ndarray:
    """Samples × sensors × axes. What one sensor lacks is missing."""
    samples, axes = np.max([track.shape for track in tracks], axis=0)
    positions = np.full((samples, len(tracks), axes), np.nan)
    for sensor, track in enumerate(tracks):
        positions[: len(track), sensor, : track.shape[1]] = track
    return positions


def map_own_names(sensors: Iterable[str]) -> dict[str, str]:
    """Each sensor as the coil of its name, but for those that have only a number."""
    return {
        name.upper(): name for name in sensors if re.fullmatch(r"[A-Za-z]\w*", name) and not parse_sensor_number(name)
    }


def map_standard_names(sensors: Iterable[str]) -> dict[str, str]:
    return {name.upper(): name for name in sensors if name.upper() in STANDARD}
