"""Clock probes, in a thread: a reply that waited for a busy service would bias its clock."""

from contextlib import suppress

import zmq

from midsag.core.operating_system import read_clock_ns
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.transport.address import BusAddress
from midsag.transport.clock import BusClock
from midsag.transport.sockets import is_readable
from midsag.wire import control
from midsag.wire.codec import MalformedError

_FAST_PROBES = 48
_FAST_INTERVAL = 20 * MILLISECOND
_NETWORK_INTERVAL = 200 * MILLISECOND
_LOOPBACK_INTERVAL = SECOND


def run_probe_loop(socket: zmq.Socket, clock: BusClock, address: BusAddress) -> None:
    """Until the socket's context ends."""
    interval = _LOOPBACK_INTERVAL if address.is_loopback else _NETWORK_INTERVAL
    with socket, suppress(zmq.ContextTerminated):
        while True:
            sent, fast = read_clock_ns(), clock.probes < _FAST_PROBES
            with suppress(zmq.Again):
                socket.send(control.pack_control(control.Heartbeat(sent, rig=address.rig)), zmq.NOBLOCK)
            until = sent + (_FAST_INTERVAL if fast else interval)
            while (left := until - read_clock_ns()) > 0 and is_readable(socket, left):
                frame, received = socket.recv(), read_clock_ns()
                with suppress(MalformedError):
                    reply = control.unpack_control(frame, control.Reply)
                    clock.add_probe(reply.sent, reply.bus_time, received)
                    if fast and reply.sent == sent:
                        break
