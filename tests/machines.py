"""Machines made of network namespaces, with slow links that can be cut, and clocks of their own.

Run as a program, it is a link's relay, a sensor that stamps the true time, or midsag on a skewed clock.
"""

import ctypes
import os
import random
import secrets
import select
import shutil
import struct
import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from midsag.core.timebase import MILLISECOND, SECOND, TICK, ceil_to_tick
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.wire.messages import Coils
from midsag_services.security.key_generation import make_keys

BUS = BusAddress("10.77.0.1", 7350)  # inside the namespaces, which have no way out
CLOCKS = {"left": (2.5, 50), "right": (-2.5, -50)}  # seconds ahead of the bus, and parts per million fast
_TUNSETIFF, _TUN_WITHOUT_HEADER, _CLONE_NEWNET = 0x400454CA, 0x1001, 0x40000000
true_time = time.perf_counter_ns


def get_skip_reason():
    if not (shutil.which("ip") and os.access("/dev/net/tun", os.W_OK)):
        return "network namespaces need Linux, iproute2 and /dev/net/tun"
    name = f"midsag-{secrets.token_hex(4)}"
    if refusal := subprocess.run(["ip", "netns", "add", name], capture_output=True, text=True).stderr:
        return f"network namespaces cannot be made: {refusal}"
    _run_ip(f"netns del {name}")
    return ""


def _run_ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Lab:
    """A `hub` with the bus on it, and a link from there to each of `left`, `right` and `desk`. All use keys."""

    def __init__(self, directory, delay_ms=0, jitter_ms=0):
        self._keys, self._link, self._prefix = (
            directory / "keys",
            (delay_ms, jitter_ms),
            f"midsag-{secrets.token_hex(4)}-",
        )

    def __enter__(self):
        make_keys(self._keys, [BUS.host])
        with ExitStack() as self._cleanup:
            self._cleanup.enter_context(mock.patch.dict(os.environ, MIDSAG_KEYS=str(self._keys / "client")))
            for machine in ("hub", "left", "right", "desk"):
                _run_ip(f"netns add {self._prefix}{machine}")
                self._cleanup.callback(_run_ip, f"netns del {self._prefix}{machine}")
                with self.enter_namespace(machine):
                    _run_ip("link set lo up")
            ends = []
            for number, machine in enumerate(("left", "right", "desk"), 2):
                host = f"10.77.0.{number}"
                ends += [
                    self._open_tunnel("hub", machine, BUS.host, host),
                    self._open_tunnel(machine, "hub", host, BUS.host),
                ]
            self._relay = self._start_process("hub", "relay", *self._link, *ends, pass_fds=ends, stdin=subprocess.PIPE)
            self._bus = self.start_service("hub", "bus", f"--keys={self._keys}")
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    @contextmanager
    def enter_namespace(self, machine):
        """Sockets, threads and processes that begin in this block stay on that machine."""
        with (
            Path("/proc/thread-self/ns/net").open() as parent,
            Path("/run/netns", self._prefix + machine).open() as is_present,
        ):
            assert ctypes.CDLL(None).setns(is_present.fileno(), _CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert ctypes.CDLL(None).setns(parent.fileno(), _CLONE_NEWNET) == 0

    def start_service(self, machine, *arguments):
        return self._start_process(machine, "midsag", machine, "service", *arguments, f"--bus={BUS}")

    def reboot_the_bus(self):
        """It returns with a clock that is far behind."""
        self._bus.kill()
        self._bus.wait()
        self._bus = self._start_process(
            "hub", "midsag", "rebooted", "service", "bus", f"--keys={self._keys}", f"--bus={BUS}"
        )

    def start_time_publisher(self, machine):
        return self._start_process(machine, "stamp", machine)

    def create_client(self, machine, *topics):
        """A client that hides no backlog."""
        with self.enter_namespace(machine):
            return self._cleanup.enter_context(BusClient(BUS, topics=topics, timeout_s=60, lossless=True))

    def set_links(self, up):
        os.write(self._relay.stdin.fileno(), b"1" if up else b"0")

    def _open_tunnel(self, machine, name, own, peer):
        with self.enter_namespace(machine):
            import fcntl

            end = os.open("/dev/net/tun", os.O_RDWR)
            self._cleanup.callback(os.close, end)
            fcntl.ioctl(end, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TUN_WITHOUT_HEADER))
            _run_ip(f"address add {own} peer {peer} dev {name}", f"link set dev {name} up")
        return end

    def _start_process(self, machine, *arguments, **options):
        with self.enter_namespace(machine):
            process = subprocess.Popen([sys.executable, __file__, *map(str, arguments)], **options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


def measure_stamp_error(coils):
    """How far a stamp of `_publish_time` is from the truth, in ms."""
    return coils.time / MILLISECOND - coils.values[0, 0] * 1000


def _relay_packets(delay_ms, jitter_ms, *ends):
    """Holds each IP packet for a random time, in order. A cut link drops them, and tells neither end."""
    ends, up = [int(end) for end in ends], True
    queues, rng = {end: deque() for end in ends}, random.Random(0)
    while True:
        due = min((queue[0][0] for queue in queues.values() if queue), default=time.monotonic() + 1)
        for end in select.select([0, *ends], [], [], max(0, due - time.monotonic()))[0]:
            packet = os.read(end, 65_536)
            if not packet:
                return
            if end == 0:
                up = packet.endswith(b"1")
            elif up:
                held = float(delay_ms) + rng.uniform(-1, 1) * float(jitter_ms)
                queues[ends[ends.index(end) ^ 1]].append((time.monotonic() + held / 1000, packet))
        for end, queue in queues.items():
            while queue and queue[0][0] <= time.monotonic():
                os.write(end, queue.popleft()[1])


def _skew_clock(machine):
    (ahead, ppm), start = (CLOCKS | {"hub": (0, 0), "rebooted": (-100, 0)})[machine], true_time()

    def skew_time(instant):
        return instant + round(ahead * SECOND + (instant - start) * ppm / 1e6)

    time.perf_counter_ns = lambda: skew_time(true_time())
    return skew_time


def _publish_time(machine):
    """Like a device, it blocks between its blocks. Each holds the true time, in seconds, of a tick that all see."""
    skewed = _skew_clock(machine)
    with BusClient(BUS, f"capture-coils@{machine}", timeout_s=60) as client:
        while True:
            tick = ceil_to_tick(true_time())
            time.sleep(max(0, tick - true_time()) / SECOND)
            values = np.array([[tick / SECOND, tick // TICK, client.clock.drift * 1e6]])
            stamp = client.clock.convert_local_time(skewed(tick))
            client.publish_message(
                Coils(time=stamp, channels=("s", "tick", "ppm"), offsets=np.arange(1), values=values)
            )
            client.wait_until(client.clock.read_time())


def _run_midsag(machine, *arguments):
    from midsag_services.cli import main

    _skew_clock(machine)
    sys.argv[1:] = arguments
    sys.exit(main())


if __name__ == "__main__":
    {"relay": _relay_packets, "stamp": _publish_time, "midsag": _run_midsag}[sys.argv[1]](*sys.argv[2:])
