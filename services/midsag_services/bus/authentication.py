"""Which clients the bus admits, by ZeroMQ's authentication protocol (RFC 27).

pyzmq's own authenticator needs an event loop that is not the default on Windows.
"""

from pathlib import Path

import zmq
from zmq.utils import z85

from midsag.core.errors import MidsagError
from midsag.core.operating_system import CAN_SHUT_DOWN_ZMQ_CONNECTIONS
from midsag.transport import keys
from midsag.transport.local_account import is_own_connection
from midsag_services.bus.connections import Connections

ENDPOINT = "inproc://zeromq.zap.01"  # while no socket is bound to it, ZeroMQ admits any client


def read_known_keys(known_directory: Path) -> set[bytes]:
    known_keys = {z85.decode(keys.read_curve_key(path)) for path in known_directory.glob("*.key")}
    if not known_keys:
        raise MidsagError(
            f"{known_directory}: contains no client's key, so nothing could connect. Make keys with `midsag keys`."
        )
    return known_keys


def answer_request(socket: zmq.Socket, request: list[bytes], known_keys: set[bytes] | None, is_blocked: bool) -> None:
    """The handshake waits for this answer. Without `known_keys`, every client is admitted unless `is_blocked`."""
    version, request_id, _domain, _address, _identity, mechanism, *credentials = request
    is_admitted = known_keys is None or (mechanism == b"CURVE" and credentials[0] in known_keys)
    status = [b"200", b"OK"] if is_admitted and not is_blocked else [b"400", b"Unknown key"]
    socket.send_multipart([version, request_id, *status, b"", b""])


def disconnect_other_accounts(connections: Connections) -> None:
    """A request does not name the client's port, so a refusal could not be aimed at the right connection.

    A connection that cannot be closed stays in `unchecked`, and then every request must be refused.
    """
    for descriptor in list(connections.unchecked):
        addresses = connections.get_addresses(descriptor)
        if not addresses or is_own_connection(*addresses):
            connections.unchecked.discard(descriptor)
        elif CAN_SHUT_DOWN_ZMQ_CONNECTIONS:
            connections.unchecked.discard(descriptor)
            connections.disconnect([descriptor])
