"""Library calls with the default thread counts, against the same calls in a process limited to one thread.

Commands set their own limit before they load NumPy, so both cases are the same for them.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from midsag.core.threads import limit_process_threads
from speed.rows import Row, find_real_data

ROUND_COUNT, MAX_CPU_RATIO = 5, 1.25


def measure_rows() -> Iterator[Row]:
    context = get_context("spawn")
    with (
        ProcessPoolExecutor(1, context) as default,
        ProcessPoolExecutor(1, context, limit_process_threads) as limited,
    ):
        for name in _create_calls():
            rounds = [
                [*default.submit(_time_call, name).result(), *limited.submit(_time_call, name).result()]
                for _ in range(1 + ROUND_COUNT)
            ][1:]
            elapsed_s, cpu_s, limited_elapsed_s, limited_cpu_s = map(statistics.median, zip(*rounds, strict=True))
            job, detail = f"{name}: default threads against one", f"{elapsed_s:.3g} s against {limited_elapsed_s:.3g} s"
            yield Row(f"{job}, elapsed time", elapsed_s / limited_elapsed_s, "times", detail=detail)
            ratio = cpu_s / elapsed_s / (limited_cpu_s / limited_elapsed_s)
            yield Row(f"{job}, CPU time for each second", ratio, "times", "at most", MAX_CPU_RATIO)


def _create_calls() -> dict[str, Callable[[], object]]:
    import numpy as np  # only after the worker's limit is set

    import midsag

    path, text = find_real_data("grid") / "s1" / "bbaf2n.mp4", "bin blue at f two now"
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2101, 17))
    outputs = np.tanh(inputs @ rng.normal(0, 0.3, (17, 6))) + rng.normal(0, 0.3, (len(inputs), 6))
    return {
        "invert": lambda: [midsag.invert("base", path) for _ in range(3)],
        "align": lambda: [midsag.align(path, text) for _ in range(10)],
        "assess": lambda: [midsag.assess("base", path, text=text) for _ in range(3)],
        "measure": lambda: [midsag.measure(path, text=text) for _ in range(3)],
        "RVM.fit": lambda: midsag.RVM().fit(inputs, outputs),
        "Net.fit": lambda: midsag.Net(members=1, steps=40).fit(inputs, outputs),
    }


def _time_call(name: str) -> tuple[float, float]:
    call, start, start_cpu = _create_calls()[name], time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - start, time.process_time() - start_cpu
