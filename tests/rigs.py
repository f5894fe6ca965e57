"""Real midsag processes on free ports: `from rigs import launch  # noqa: F401`."""

import asyncio
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import psutil
import pytest

from midsag.core.timebase import MILLISECOND, TICK
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.wire.messages import Estimate, Roster

MIDSAG = [sys.executable, "-m", "midsag_services"]
TIMEOUT_S = 60  # seconds; only a failing test waits this long


def find_free_ports(count):
    """The first of `count` in a row, below the range that outgoing connections draw from."""
    while True:
        first = random.SystemRandom().randrange(15_000, 30_000)
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {description}"
        time.sleep(0.05)
    return result


def filter_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


class Launch:
    """One `midsag demo`, `run` or `service`. `ports` is the first of the bus's three and the page's one."""

    def __init__(self, *arguments, ports=None, wrapper=(), env=None):
        self.ports = ports or find_free_ports(4)
        self.bus, self.port = BusAddress("127.0.0.1", self.ports), self.ports + 3
        self.url = f"http://127.0.0.1:{self.port}/"
        options = [f"--bus={self.bus}", f"--port={self.port}", *["--no-browser"] * (arguments[0] != "service")]
        self._command = [*map(str, (*wrapper, *MIDSAG, *arguments)), *options]
        self._env = os.environ | (env or {})

    def __enter__(self):
        self._cleanup = ExitStack()
        self._log = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())) / "output"
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self._env, start_new_session=True
            )
        return self

    def __exit__(self, *error):
        with self._cleanup:
            processes = self.list_processes()
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
            deadline = time.monotonic() + 5
            while filter_running(processes) and time.monotonic() < deadline:
                time.sleep(0.02)
            for process in filter_running(processes):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    @property
    def output(self):
        return self._log.read_text("utf-8")

    def list_processes(self):
        """The process and all that it has started."""
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, repr(text))
        assert text in self.output, self.output

    def simulate_page(self):
        """Ask for batch after batch, as the page does, until the viewer goes. The list that is returned counts them."""
        sizes = []

        async def request_batches():
            async with aiohttp.ClientSession() as session, session.ws_connect(f"{self.url}live") as connection:
                async for batch in connection:
                    sizes.append(len(batch.data))
                    with suppress(ConnectionError):
                        await connection.send_str("")

        threading.Thread(target=asyncio.run, args=(request_batches(),), daemon=True).start()
        wait_until(lambda: sizes, "the viewer")
        return sizes

    def create_listener(self, *topics, name=""):
        client = BusClient(self.bus, name, [*topics, "bus.roster"], timeout_s=TIMEOUT_S)
        return Listener(self._cleanup.enter_context(client), self)


class Listener:
    """Stores all received `messages`, the newest status of the `services`, and the `fused` rows by tick."""

    def __init__(self, client, launch):
        self.client, self._launch = client, launch
        self.messages, self.services, self.fused = [], {}, {}

    def receive_message(self):
        message = self.client.receive_message(self.client.clock.read_time() + 50 * MILLISECOND)
        if isinstance(message, Roster):
            self.services = {status.name: status for status in message.services}
        elif isinstance(message, Estimate) and message.topic == "estimate.fused":
            for row in range(len(message.mean)):
                tick = message.time // TICK + row
                assert tick not in self.fused, "a tick came twice"
                self.fused[tick] = (message.inputs, message.mean[row], message.sd[row])
        if message:
            self.messages.append(message)
        return message

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < deadline, f"gave up; {self.services}\n{self._launch.output}"
            if not self.receive_message():
                assert self._launch.process.poll() is None, self._launch.output

    def wait_for_inputs(self, *inputs):
        """Wait for a fresh estimate from just these inputs."""
        since = self.client.clock.read_time() // TICK
        self.wait_until(lambda: (last := max(self.fused, default=0)) > since and self.fused[last][0] == inputs)

    def wait_for_roster(self):
        """Wait until every service has reported on all that came before."""
        later = self.client.clock.read_time() + 700 * MILLISECOND
        self.wait_until(
            lambda: any(isinstance(message, Roster) and message.time > later for message in self.messages[-1:])
        )

    def get_messages(self, topic):
        return [message for message in self.messages if message.topic == topic]


@pytest.fixture
def launch():
    """Starts a `Launch`, and stops it after the test."""
    with ExitStack() as started:
        yield lambda *arguments, **options: started.enter_context(Launch(*arguments, **options))
