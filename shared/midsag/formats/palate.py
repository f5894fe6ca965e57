"""Palate traces: points with no times."""

from pathlib import Path

import numpy as np

from midsag.config.corpus import CoilLayout
from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.formats import ssff
from midsag.formats.matlab import read_matlab
from midsag.formats.matrix import get_only_matrix
from midsag.formats.plain import Columns, locate_column, read_lengths
from midsag.formats.sweep import Convention, create_damage_error
from midsag.formats.table import read_table

PALATE_SUFFIXES = (".dat", ssff.PALATE_SUFFIX)
_MIN_MM = 15  # and under ten times that, so a trace's length determines its unit


def read_trace(path: Path, layout: CoilLayout) -> tuple[np.ndarray, Convention]:
    """Points × axes, in mm and in the file's own axes."""
    require_file(path)
    suffix = path.suffix.lower()
    with np.errstate(all="ignore"):
        if suffix == ssff.PALATE_SUFFIX:
            sweep = ssff.read_ssff(path, layout)
            return _drop_incomplete_points(path, sweep.positions[:, 0]), sweep.convention
        source: Columns = get_only_matrix(path, read_matlab(path)) if suffix == ".mat" else read_table(path)
        has_depth = "z" in (layout.axes or ()) and (
            source.find_column("z") is not None if source.header else source.width > 2
        )
        columns = ("x", "y", "z") if source.header else (1, 2, 3)
        stated = CoilLayout() if suffix == ".dat" else layout
        axes = [read_lengths(source, locate_column(source, column), stated) for column in columns[: 2 + has_depth]]
        points = _drop_incomplete_points(path, np.column_stack(axes))
        if suffix == ".dat":
            return points * _infer_unit(path, points), Convention(x=_infer_direction(points))
        return points, Convention()


def _drop_incomplete_points(path: Path, points: np.ndarray) -> np.ndarray:
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 2:
        raise MidsagError(f"{path}: has fewer than two complete points. Give the palate's trace, a point a row.")
    return points


def _infer_unit(path: Path, points: np.ndarray) -> float:
    """MOCHA's traces are in mm and the microbeam's in µm, and neither format declares its unit."""
    length = np.ptp(points, axis=0).max()
    for unit in (10, 1, 0.01, 0.001):
        if _MIN_MM <= length * unit < 10 * _MIN_MM:
            return unit
    raise create_damage_error(path, f"it spans {length:g}, which is no palate's length in cm, mm, 0.01 mm or µm")


def _infer_direction(points: np.ndarray) -> str:
    """Both corpora have their origin at the upper incisors, and the palate lies behind those."""
    return "backwards" if np.median(points[:, 0]) > 0 else "forwards"
