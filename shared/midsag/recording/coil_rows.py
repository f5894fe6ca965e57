"""Recorded blocks of coils as one table."""

from collections.abc import Sequence

import numpy as np

from midsag.wire.messages import Coils


def merge_coil_rows(blocks: Sequence[Coils]) -> tuple[np.ndarray, np.ndarray]:
    """Rising times, each once, and the row at each. The blocks have the same channels."""
    times, rows = np.unique(np.concatenate([block.time + block.offsets for block in blocks]), return_index=True)
    return times, np.concatenate([block.values for block in blocks])[rows]
