"""The CPU, memory and rate of a whole rig: the launcher and all its services, without the browser."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from midsag.core.timebase import TICK_RATE
from speed.bare import AUDIOVISUAL, start_bare_rig
from speed.live import VIDEO, build_run_command, measure_ages_ms, start_rig, write_retimed_video, write_sound
from speed.rows import Row

SECONDS = 15


def measure_rows() -> Iterator[Row]:
    with start_bare_rig(AUDIOVISUAL) as (processes, _):
        yield Row(
            "The bare transport of a rig's messages: CPU, of one core",
            _measure_cpu_shares(processes, time.sleep)[0].sum(),
            "%",
        )
    yield from _measure_load("Method net, 640 × 480, page open", build_run_command(), bound="")
    base_command = ("run", "--audio", write_sound(), "--video", VIDEO, "--loop")
    yield from _measure_load("Base, learning the face, page open", base_command, inputs=1, cpu_target=25)
    yield from _measure_load(
        "The same, in a single process", (*base_command, "--single-process"), inputs=1, cpu_target=15, memory_target=250
    )
    yield from _measure_load("The demo, no page", ("demo",), page=False)
    yield from _measure_load(
        "Method net, 1080p at 60 fps", build_run_command(write_retimed_video(0, 60, (1920, 1080))), bound=""
    )


def _measure_load(
    rig_name: str,
    command: tuple[Path | str, ...],
    page: bool = True,
    bound: str = "at most",
    inputs: int = 2,
    cpu_target: float = 20,
    memory_target: float = 500,
) -> Iterator[Row]:
    with start_rig(*command, page=page) as (rig, listener):
        processes, names = rig.list_processes(), {status.pid: name for name, status in listener.services.items()}
        fractions, ages = _measure_cpu_shares(processes, partial(measure_ages_ms, listener, inputs=inputs))
        memory = sum(process.memory_full_info().pss for process in processes) / 1e6
    largest = ", ".join(
        f"{names.get(processes[index].pid, 'launcher')} {fractions[index]:.1f}" for index in np.argsort(-fractions)[:5]
    )
    yield Row(f"{rig_name}: CPU, of one core", fractions.sum(), "%", bound, cpu_target, largest)
    yield Row(f"{rig_name}: memory (PSS)", memory, "MB", bound, memory_target, f"{len(processes)} processes")
    yield Row(f"{rig_name}: estimates from all inputs", TICK_RATE * np.isfinite(ages).mean(), "Hz", "at least", 25)


def _measure_cpu_shares(processes: list[psutil.Process], wait: Callable[[float], Any]) -> tuple[np.ndarray, Any]:
    """In percent of a core while `wait` lasts, and what that returns."""

    def read_cpu_times() -> np.ndarray:
        return np.array([sum(process.cpu_times()[:2]) for process in processes])

    before, start = read_cpu_times(), time.monotonic()
    result = wait(SECONDS)
    return 100 * (read_cpu_times() - before) / (time.monotonic() - start), result
