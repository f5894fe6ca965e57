"""A long run of the demo, with a page client: lost ticks, and memory after the first minute. Exits with 1 on a miss."""

import argparse
import os
import sys
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rigs import Launch

MAX_GROWTH_PERCENT = 5


def measure_memory_mb(processes: list[psutil.Process]) -> list[float]:
    """RSS, since PSS changes whenever another program maps the same libraries. A dead process counts as 0."""
    return [process.memory_info().rss / 1e6 if process.is_running() else 0 for process in processes]


def run_soak_test(minutes: float) -> bool:
    with Launch("demo") as demo:
        demo.wait_for_output("is running")
        demo.simulate_page()
        listener = demo.create_listener("estimate.fused")
        listener.wait_for_inputs("audio", "video")
        processes, names = demo.list_processes(), {status.pid: name for name, status in listener.services.items()}
        first, start, samples = max(listener.fused), time.monotonic(), []
        for minute in sorted({*range(1, int(minutes) + 1), minutes}):
            while time.monotonic() < start + 60 * minute:
                listener.receive_message()  # which fails on a tick that comes twice
                listener.messages.clear()
            samples.append(measure_memory_mb(processes))
            print(f"minute {minute:g}: {sum(samples[-1]):.0f} MB; load average {os.getloadavg()[0]:.1f}", flush=True)
        restarts = demo.output.count("restarting it")

    for process, early, late in zip(processes, samples[0], samples[-1], strict=True):
        print(f"{names.get(process.pid, 'launcher'):14} {early:6.1f} MB, then {late:6.1f} MB")
    ticks = [
        listener.fused.get(tick)
        for tick in range(first, max(max(listener.fused) + 1, first + int(minutes * 1500) - 25))
    ]
    lost, used = ticks.count(None), [len(tick[0]) for tick in ticks if tick]
    growth = 100 * (max(map(sum, samples)) / sum(samples[0]) - 1)
    complete, steady = not (lost or used.count(0) or restarts), growth < MAX_GROWTH_PERCENT and not restarts
    counts = f"{lost} lost, {used.count(0)} invalid, {used.count(1)} from one input; {restarts} restarts"
    print(f"{len(ticks)} ticks: {counts}: {'met' if complete else 'MISSED'}")
    print(f"memory grew by at most {growth:.2f}% after the first minute: {'met' if steady else 'MISSED'}")
    return complete and steady


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    length = parser.parse_args().minutes
    if not length > 1:
        parser.error("give more than one minute")
    sys.exit(0 if run_soak_test(length) else 1)
