"""Sensors in network namespaces, on skewed clocks: how well they align, and how soon they return from a partition."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from midsag.core.timebase import MILLISECOND, SECOND

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from machines import CLOCKS, Lab, get_skip_reason, measure_stamp_error, true_time

PIPELINE = {
    "left": ["capture-audio"],
    "right": ["capture-video"],
    "hub": ["acoustic", "face", "invert-audio", "invert-face", "fusion"],
}
PARTITION, MAX_RECOVERY, CURRENT = 10 * SECOND, 2 * SECOND, 400 * MILLISECOND


def receive_messages(client, span):
    """Return each message of the interval with its arrival time."""
    until = true_time() + span
    while true_time() < until:
        if message := client.receive_message(client.clock.read_time() + 20 * MILLISECOND):
            yield true_time(), message


def report_verdict(text, met):
    print(f"{'met   ' if met else 'MISSED'} {text}; load average {os.getloadavg()[0]:.1f}", flush=True)
    return met


def measure_alignment(directory, delay_ms, jitter_ms, limit_ms, seconds):
    errors, drifts, stated = {machine: {} for machine in CLOCKS}, {}, []
    with Lab(directory, delay_ms, jitter_ms) as lab:
        client = lab.create_client("hub", "coils.measured@*", "bus.roster")
        for machine in CLOCKS:
            lab.start_time_publisher(machine)
        for _, message in receive_messages(client, seconds * SECOND):
            if message.topic == "bus.roster":
                stated = [service.clock_error_ms for service in message.services if service.clock_error_ms]
            else:
                _, tick, drifts[message.stream] = message.values[0]
                errors[message.stream][tick] = measure_stamp_error(message)
    left, right = errors.values()
    apart = np.abs([left[tick] - right[tick] for tick in left.keys() & right.keys()])
    return report_verdict(
        f"link {delay_ms} ± {jitter_ms} ms: {len(apart)} ticks, apart by {np.median(apart):.2f} ms (median) and "
        f"{apart.max():.2f} ms (worst; limit {limit_ms}); stated error {max(stated):.2f} ms; "
        f"drift between them {drifts['right'] - drifts['left']:.0f} ppm",
        apart.max() <= limit_ms,
    )


def is_current(arrival, message):
    return message.topic == "estimate.fused" and len(message.inputs) == 2 and arrival - message.time < CURRENT


def measure_recovery(directory, repeats):
    results = []
    with Lab(directory, 20, 10) as lab:
        for machine, services in PIPELINE.items():
            for name in services:
                lab.start_service(machine, name, "--demo", "--wait-for=fusion")
        desk, hub = lab.create_client("desk", "estimate.fused"), lab.create_client("hub", "audio.pcm")
        for _ in range(repeats):
            if not any(is_current(*message) for message in receive_messages(desk, 60 * SECOND)):
                return report_verdict("no fused estimate came", False)
            list(receive_messages(desk, 2 * SECOND))
            lab.set_links(up=False)
            list(receive_messages(desk, PARTITION))
            list(receive_messages(hub, 50 * MILLISECOND))
            lab.set_links(up=True)
            repaired = true_time()
            after = list(receive_messages(desk, 4 * SECOND))
            back = min((message[0] for message in after if is_current(*message)), default=np.inf) - repaired
            sound = list(receive_messages(hub, 100 * MILLISECOND))
            stale = sum(message.time < repaired - CURRENT for _, message in after + sound)
            text = f"partition: current after {back / SECOND:.2f} s; {stale} of {len(after + sound)} messages stale"
            results.append(report_verdict(text, back <= MAX_RECOVERY and not stale))
    return all(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each kind of link")
    parser.add_argument("--partitions", type=int, default=3)
    arguments = parser.parse_args()
    if reason := get_skip_reason():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            measure_alignment(Path(scratch, "quick"), 0, 0, 1, arguments.seconds),
            measure_alignment(Path(scratch, "slow"), 20, 10, 5, arguments.seconds),
            measure_recovery(Path(scratch, "cut"), arguments.partitions),
        ]
    sys.exit(0 if all(met) else 1)
