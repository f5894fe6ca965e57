"""Publishing from a microphone or camera, with reconnection."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import TypeVar

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.transport.client import BusClient
from midsag.wire.control import Playback
from midsag_services.runner.options import ServiceOptions

Device = TypeVar("Device")


def create_sensor_client(options: ServiceOptions, playback: Playback | None = None) -> BusClient:
    """A client that applies the sensor's --delay and --compress."""
    delay = round(options.own.get("delay", 0) * MILLISECOND)
    compress = {"always": True, "never": False}.get(options.own.get("compress", "auto"))
    return options.create_client(playback=playback, delay=delay, compress=compress)


def capture_device(
    options: ServiceOptions,
    open_device: Callable[[], AbstractContextManager[Device]],
    publish_next: Callable[[Device, BusClient], None],
) -> None:
    """A device that fails to open at the start is an error. One that is lost later is tried again."""
    with ExitStack() as opened:
        device: Device | None = opened.enter_context(open_device())
        with create_sensor_client(options) as client:
            while True:
                try:
                    if device is None:
                        device = opened.enter_context(open_device())
                    publish_next(device, client)
                    client.wait_until(client.clock.read_time())
                except MidsagError as error:
                    opened.close()
                    device = None
                    client.metrics.report_problem(str(error), client.clock.read_time())
                    client.wait_until(client.clock.read_time() + SECOND)
