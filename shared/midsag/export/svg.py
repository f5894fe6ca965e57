"""The midsagittal section at one moment."""

from pathlib import Path

import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.files import write_atomically
from midsag.core.timebase import TICK_RATE
from midsag.export.inversion_result import InversionResult
from midsag.export.section import open_section
from midsag.tract.tongue import fit_tongue


def write(path: Path, result: InversionResult) -> None:
    """Draw the tick nearest to the result's still-image time, or else the middle tick."""
    length = result.ticks / TICK_RATE
    snapshot_s = length / 2 if result.snapshot_s is None else result.snapshot_s
    if snapshot_s > length:
        raise MidsagError(
            f"{result.recording}: ends at {length:.2f} s, before {snapshot_s:g} s. Choose an earlier --at."
        )
    tick = min(round(snapshot_s * TICK_RATE), result.ticks - 1)
    rows, _ = result.read_positions(tick, tick + 1)
    if np.isnan(rows).all():
        raise MidsagError(f"{result.recording}: has no input at {snapshot_s:g} s, so no estimate. Choose another --at.")
    with open_section(result) as section, write_atomically(path) as partial:
        section.show_tick(tick, rows[0], fit_tongue(result.model.anatomy, rows).contour[0])
        section.label_coils()
        section.figure.savefig(partial, format="svg", metadata={"Creator": result.note, "Date": None})
