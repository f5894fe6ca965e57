"""Detecting unresponsive services from the bus's roster."""

import threading
from collections.abc import Callable
from contextlib import suppress

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.wire.messages import Roster

_CHECK_INTERVAL = 600 * MILLISECOND  # a little longer than the roster's interval


def watch_roster(bus: BusAddress, report: Callable[[set[str] | None], None], stop: threading.Event) -> None:
    """Report the live services at each poll, or None if the bus sent no roster."""
    while not stop.is_set():
        with suppress(MidsagError), BusClient(bus, topics=["bus.roster"], timeout_s=1) as client:
            while not stop.is_set():
                alive, until = None, client.clock.read_time() + _CHECK_INTERVAL
                while isinstance(roster := client.receive_message(until), Roster):
                    alive = {service.name for service in roster.services if service.alive}
                report(alive)
        report(None)
