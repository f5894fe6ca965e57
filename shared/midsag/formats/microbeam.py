"""Wisconsin X-ray microbeam `.txy`."""

from pathlib import Path

import numpy as np

from midsag.config.corpus import MILLIMETRES, CoilLayout
from midsag.formats.sweep import Convention, Sweep
from midsag.formats.table import read_table

_PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")
_CONVENTION = Convention({"TT": "T1", "TM": "T3", "TB": "T4", "JAW": "MNI", "UL": "UL", "LL": "LL"})
_MISSING = 1_000_000


def read_microbeam(path: Path, layout: CoilLayout) -> Sweep:
    rows = read_table(path).get_matrix(1 + 2 * len(_PELLETS), "an X-ray microbeam file")
    positions = rows[:, 1:].reshape(len(rows), -1, 2)
    positions = np.where(positions == _MISSING, np.nan, positions * layout.get_unit_mm(MILLIMETRES["um"]))
    return Sweep(_PELLETS, rows[:, 0] / 1e6, positions, convention=_CONVENTION)
