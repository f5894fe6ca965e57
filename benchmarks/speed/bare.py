"""The live benchmarks' floor: processes that pass a rig's messages through `zmq.proxy`, and do nothing else."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import psutil
import zmq

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from rigs import find_free_ports


class Relay(NamedTuple):
    """Sends its outputs whenever the first of its inputs comes, or with none, at its phase of each tick."""

    inputs: Sequence[bytes]
    outputs: dict[bytes, int]  # bytes a message
    phase: int = 0


SOUND = [Relay([], {b"pcm": 7680}, 14 * MILLISECOND), Relay([b"pcm"], {b"mel": 1280}), Relay([b"mel"], {b"heard": 192})]
AUDIO = [*SOUND, Relay([b"heard"], {b"fused": 192})]
AUDIOVISUAL = [
    *SOUND,
    Relay([], {b"frame": 640 * 480 * 3}),
    Relay([b"frame"], {b"mouth": 1600, b"view": 10_000}),
    Relay([b"mouth"], {b"seen": 192}),
    Relay([b"heard", b"seen", b"mel", b"mouth"], {b"fused": 192}),
    Relay([b"fused", b"heard", b"seen", b"view"], {}),
]


@contextmanager
def start_bare_rig(relays: Sequence[Relay]) -> Iterator[tuple[list[psutil.Process], int]]:
    port, start = find_free_ports(2), get_context("fork").Process
    processes = [
        start(target=_run_proxy, args=(port,)),
        *(start(target=_run_relay, args=(port, relay)) for relay in relays),
    ]
    try:
        for process in processes:
            process.start()
        time.sleep(1)
        yield [psutil.Process(process.pid) for process in processes], port
    finally:
        for process in processes:
            process.kill()


def measure_bare_delays_ms(seconds: float) -> np.ndarray:
    with (
        start_bare_rig(AUDIO) as (_, port),
        zmq.Context() as context,
        _create_subscriber(context, port, [b"fused"]) as fused,
    ):
        stamps = (int(fused.recv_multipart()[1]) for _ in range(round(seconds * SECOND / TICK)))
        return np.array([time.perf_counter_ns() - stamp for stamp in stamps]) / MILLISECOND


def _run_proxy(port: int) -> None:
    context = zmq.Context()
    inward, outward = context.socket(zmq.XSUB), context.socket(zmq.XPUB)
    inward.bind(f"tcp://127.0.0.1:{port}")
    outward.bind(f"tcp://127.0.0.1:{port + 1}")
    zmq.proxy(inward, outward)


def _run_relay(port: int, relay: Relay) -> None:
    context, payloads = zmq.Context(), {topic: b"x" * size for topic, size in relay.outputs.items()}
    inward, outward = _create_subscriber(context, port, relay.inputs), context.socket(zmq.PUB)
    outward.connect(f"tcp://127.0.0.1:{port}")
    while True:
        if relay.inputs:
            topic, stamp, _ = inward.recv_multipart()
            if topic != relay.inputs[0]:
                continue
        else:
            now = time.perf_counter_ns()
            time.sleep((wait := (relay.phase - now) % TICK) / SECOND)
            stamp = b"%d" % (now + wait)
        for topic, payload in payloads.items():
            outward.send_multipart([topic, stamp, payload])


def _create_subscriber(context: zmq.Context, port: int, topics: Sequence[bytes]) -> zmq.Socket:
    socket = context.socket(zmq.SUB)
    socket.connect(f"tcp://127.0.0.1:{port + 1}")
    for topic in topics:
        socket.subscribe(topic)
    return socket
