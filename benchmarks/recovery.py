"""Kills each process in turn, loads a model, and freezes the viewer and the recorder. Exits with 1 on a miss."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from midsag.core.timebase import MILLISECOND, TICK
from midsag.transport.commands import send_command
from midsag.wire.messages import Estimate
from midsag_services.cli.demo_files import MODEL, SOURCES
from midsag_services.runner.loading import load_model

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rigs import Launch, Listener
from small_speaker import train_small_model

MAX_GAP_MS, MAX_SECONDS_TO_RETURN, MAX_ADDED_DELAY_MS, MAX_GROWTH_PERCENT = 200, 3, 5, 5
OF_ONE_MODALITY = ("capture-audio", "acoustic", "invert-audio", "capture-video", "face", "invert-face")
OTHERS = ("capture-coils", "viewer", "fusion", "bus")


def report_verdict(text: str, met: bool) -> bool:
    print(f"  {text}: {'met' if met else 'MISSED'}", flush=True)
    return met


def record_arrivals(listener: Listener, seconds: float, done: Callable[[], bool] = lambda: True) -> np.ndarray:
    """When each valid fused estimate came and how old it was, in ms, for `seconds` and until `done`."""
    rows, start = [], time.monotonic()
    while time.monotonic() < start + seconds or not done():
        assert time.monotonic() < start + seconds + 60, "it never came back"
        if isinstance(message := listener.receive_message(), Estimate) and message.valid:
            now = listener.client.clock.read_time()
            rows.append((now / MILLISECOND, (now - message.time) / MILLISECOND))
    return np.array(rows).reshape(-1, 2)


def kill_service(listener: Listener, name: str) -> bool:
    """It is back when its new process is on the roster, and a tick captured since then has both inputs."""
    before, target_process, seen = record_arrivals(listener, 1), listener.services[name].pid, []

    def is_back() -> bool:
        status, last = listener.services.get(name), max(listener.fused)
        if not seen and status and status.pid != target_process:
            seen.append(listener.client.clock.read_time() // TICK)
        return bool(seen) and last >= seen[0] and len(listener.fused[last][0]) == 2

    psutil.Process(target_process).kill()
    killed = time.monotonic()
    during = record_arrivals(listener, 0, is_back)
    seconds = time.monotonic() - killed
    gap = np.diff(np.vstack([before[-1:], during, record_arrivals(listener, 1)])[:, 0]).max()
    met = seconds <= MAX_SECONDS_TO_RETURN and (gap <= MAX_GAP_MS or name not in OF_ONE_MODALITY)
    return report_verdict(f"kill {name:13} longest gap {gap:4.0f} ms, back in {seconds:.2f} s", met)


def measure_model_load(rig: Launch, listener: Listener, model: Path) -> bool:
    first, start = max(listener.fused), time.monotonic()
    with ThreadPoolExecutor(1) as worker:
        loading = worker.submit(load_model, rig.bus, model.read_bytes())
        during = record_arrivals(listener, 0, loading.done)
    loading.result()
    seconds = time.monotonic() - start
    gap = np.diff(np.vstack([during, record_arrivals(listener, 1)])[:, 0]).max()
    ticks = [listener.fused.get(tick, ((),))[0] for tick in range(first, max(listener.fused))]
    lost, partial = ticks.count(()), sum(len(inputs) == 1 for inputs in ticks)
    figures = f"{seconds:.1f} s, longest gap {gap:.0f} ms, {lost} ticks lost or invalid, {partial} from one input"
    return report_verdict(
        f"load {model.name} ({model.stat().st_size / 1e6:.1f} MB): {figures}", gap <= MAX_GAP_MS and not lost
    )


def kill_each_service(model: Path, other: Path) -> list[bool]:
    print(model.name)
    files = [f"--{sensor}={SOURCES[f'capture-{sensor}']}" for sensor in ("audio", "video", "coils")]
    with Launch("run", model, *files, "--loop") as rig:
        listener = rig.create_listener("estimate.fused")
        listener.wait_for_inputs("audio", "video")
        results = [kill_service(listener, name) for name in (*OF_ONE_MODALITY, *OTHERS)]
        listener.wait_for_roster()
        return [*results, measure_model_load(rig, listener, other), kill_service(listener, "face")]


def freeze_services(directory: str, seconds: float) -> list[bool]:
    """With no launcher, which would restart them."""
    print("frozen viewer and recorder")
    with ExitStack() as stack:
        bus = stack.enter_context(Launch("service", "bus"))
        started = {
            name: stack.enter_context(
                Launch("service", name, "--demo", f"--output={directory}", ports=bus.ports)
            ).process
            for name in (*OF_ONE_MODALITY, *OTHERS[:-1], "recorder")
        }
        listener = bus.create_listener("estimate.fused", "command.ack@*")
        listener.wait_for_inputs("audio", "video")
        listener.wait_until(lambda: "recorder" in listener.services)
        send_command(listener.client, "record", ["recorder"], {"action": "start"})
        typical = np.median(record_arrivals(listener, 10)[:, 1])
        for name in ("viewer", "recorder"):
            started[name].suspend()
            stack.callback(started[name].resume)
        ages, memory = [], []
        for _ in range(2):  # the queues fill in the first half
            ages += list(record_arrivals(listener, seconds / 2)[:, 1])
            memory.append(sum(item.memory_info().rss for item in (bus.process, *started.values())) / 1e6)
    frozen, growth = np.median(ages), 100 * (memory[1] / memory[0] - 1)
    return [
        report_verdict(
            f"median age {typical:.1f} ms before, {frozen:.1f} ms frozen", frozen - typical <= MAX_ADDED_DELAY_MS
        ),
        report_verdict(f"RSS {memory[0]:.0f} MB halfway, {memory[1]:.0f} MB at the end", growth < MAX_GROWTH_PERCENT),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", type=Path, help="default: one of the default size, trained for 20 steps")
    parser.add_argument("--frozen-seconds", type=float, default=40)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        network = arguments.network or Path(scratch, "network.midsag")
        if not arguments.network:
            train_small_model("audio,video", "net", "adaptive", steps=20).save(network)
        results = (
            kill_each_service(MODEL, network)
            + kill_each_service(network, MODEL)
            + freeze_services(scratch, arguments.frozen_seconds)
        )
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    sys.exit(0 if all(results) else 1)
