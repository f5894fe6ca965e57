"""The TCP connections of a ZeroMQ socket, which ZeroMQ itself can neither list nor close one by one."""

import select
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import zmq
from zmq.utils.monitor import recv_monitor_message

from midsag.core.operating_system import CAN_SHUT_DOWN_ZMQ_CONNECTIONS
from midsag.core.timebase import MILLISECOND
from midsag.transport.sockets import is_readable

_CLOSE_TIMEOUT = 200 * MILLISECOND


class Connections:
    """Create it before `listener` binds. ZeroMQ owns the descriptors, and may close one at any moment."""

    def __init__(self, listener: zmq.Socket, port: int) -> None:
        self._monitor = listener.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self.descriptors: set[int] = set()
        self.unchecked: set[int] = set()  # accepted, and not known to be this account's
        self._closing: set[int] = set()
        self._port = port

    def read_events(self) -> None:
        while is_readable(self._monitor):
            event = recv_monitor_message(self._monitor)
            descriptor = int(event["value"])
            if event["event"] == zmq.EVENT_ACCEPTED:
                self.descriptors.add(descriptor)
                self.unchecked.add(descriptor)
            else:
                for descriptors in (self.descriptors, self.unchecked, self._closing):
                    descriptors.discard(descriptor)

    def get_addresses(self, descriptor: int) -> tuple[tuple[str, int], tuple[str, int]] | None:
        """The client's and the server's, or None if the connection has closed."""
        with suppress(OSError), _borrow_socket(descriptor) as connection:
            if connection.family == socket.AF_INET and connection.getsockname()[1] == self._port:
                return connection.getpeername(), connection.getsockname()
        return None

    def find_unwritable(self) -> set[int]:
        """The connections whose send buffer is full."""
        with suppress(OSError, ValueError):
            return self.descriptors - set(select.select([], list(self.descriptors), [], 0)[1])
        return set()

    def disconnect(self, descriptors: Iterable[int]) -> int:
        """Wait until ZeroMQ has dropped them, and return their number. The clients reconnect by themselves."""
        if not CAN_SHUT_DOWN_ZMQ_CONNECTIONS:
            return 0
        connected = [descriptor for descriptor in descriptors if self.get_addresses(descriptor)]
        for descriptor in connected:
            with suppress(OSError), _borrow_socket(descriptor) as connection:
                connection.shutdown(socket.SHUT_RDWR)
        self._closing = set(connected)
        while self._closing and is_readable(self._monitor, _CLOSE_TIMEOUT):
            self.read_events()
        return len(connected)


@contextmanager
def _borrow_socket(descriptor: int) -> Iterator[socket.socket]:
    connection = socket.socket(fileno=descriptor)
    try:
        yield connection
    finally:
        connection.detach()
