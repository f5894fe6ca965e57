"""How many complete rigs this machine holds at 25 Hz."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import psutil

from speed.live import build_run_command, compute_percentile, measure_ages_ms, start_rig
from speed.rows import Row

SECONDS = 4
RIG_BYTES = 2**30  # what must be free before another rig starts


def measure_rows() -> Iterator[Row]:
    """Adds rigs until one of them misses a hundredth of its ticks, or an input on them, twice in a row."""
    listeners, held, detail = [], 0, ""
    with ExitStack() as rigs:
        while psutil.virtual_memory().available > RIG_BYTES:
            listeners.append(rigs.enter_context(start_rig(*build_run_command()))[1])
            for _ in range(2):
                with ThreadPoolExecutor(len(listeners)) as pool:
                    ages = np.array(list(pool.map(partial(measure_ages_ms, seconds=SECONDS, inputs=2), listeners)))
                if np.isfinite(ages).mean(axis=1).min() >= 0.99:
                    break
            else:
                break
            held, detail = len(listeners), f"age then {compute_percentile(ages, 95):.0f} ms at p95"
        else:
            detail += "; memory ran out first"
    yield Row(f"Rigs of the method net that {os.cpu_count()} cores hold at 25 Hz", held, "rigs", detail=detail)
