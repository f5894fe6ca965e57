"""Telling whether a loopback connection or listener is this account's, as loopback itself is open to every account."""

import os
import time
from contextlib import suppress
from ipaddress import ip_address

from midsag.core.operating_system import CAN_LIST_ALL_CONNECTIONS, TCP_TABLE_PATHS

Address = tuple[str, int]
_TABLE_READS = 3  # a read can skip a row while other sockets open and close
_LISTING_TIMEOUT_S = 1
_LISTENING = "0A"  # a socket's state in the table
_listed_connections: dict[tuple[Address, Address], tuple[int | None, float]] = {}


def is_own_connection(client: Address, server: Address) -> bool:
    """On Linux, root counts too: it can read the account's memory anyway, and runs port forwarders such as WSL's."""
    if not ip_address(client[0]).is_loopback:
        return False
    if not TCP_TABLE_PATHS:
        return any(_is_in_own_process(client, server) for _ in range(_TABLE_READS))
    for _ in range(_TABLE_READS):
        if owners := _read_owners(client, server):
            return owners <= {os.geteuid(), 0}
    return False


def has_foreign_listener(port: int) -> bool:
    """Whether an account other than this one or root listens on `port`. Only Linux tells, and root trusts all."""
    if not TCP_TABLE_PATHS or os.geteuid() == 0:
        return False
    return any(row[3] == _LISTENING and int(row[7]) not in (os.geteuid(), 0) for row in _read_socket_rows(port))


def _read_socket_rows(port: int) -> list[list[str]]:
    """The system's table rows in which either end has `port`."""
    lines = [line for path in TCP_TABLE_PATHS if path.exists() for line in path.read_text().splitlines()[1:]]
    return [line.split() for line in lines if f":{port:04X} " in line]


def _read_owners(client: Address, server: Address) -> set[int]:
    """Linux lists each socket's owner, also where a sandbox hides the browser's processes."""
    # A closed socket has inode 0, and is listed as root's.
    return {
        int(row[7])
        for row in _read_socket_rows(client[1])
        if (_parse_address(row[1]), _parse_address(row[2])) == (client, server) and row[9] != "0"
    }


def _parse_address(text: str) -> Address:
    """Hexadecimal, with each 32-bit word of the host in little-endian order."""
    host, port = text.split(":")
    address = ip_address(b"".join(bytes.fromhex(host[index : index + 8])[::-1] for index in range(0, len(host), 8)))
    return str(getattr(address, "ipv4_mapped", None) or address), int(port, 16)


def _is_in_own_process(client: Address, server: Address) -> bool:
    import psutil

    own_name = psutil.Process().username()
    if CAN_LIST_ALL_CONNECTIONS:
        with suppress(psutil.Error):
            process_id = _take_process_id(client, server)
            return bool(process_id and psutil.Process(process_id).username() == own_name)
        return False
    for process_id in psutil.pids()[::-1]:  # a client is usually a recent process
        with suppress(psutil.Error):
            process = psutil.Process(process_id)
            rows = process.net_connections("tcp") if process.username() == own_name else []
            if any((row.laddr, row.raddr) == (client, server) for row in rows):
                return True
    return False


def _take_process_id(client: Address, server: Address) -> int | None:
    """One listing serves the connections that a starting rig opens together. Each row is used once, within a second."""
    import psutil

    process_id, listed_time = _listed_connections.pop((client, server), (None, 0.0))
    if process_id and time.monotonic() < listed_time + _LISTING_TIMEOUT_S:
        return process_id
    rows, now = psutil.net_connections("tcp6" if ":" in client[0] else "tcp4"), time.monotonic()
    listing = {(tuple(row.laddr), tuple(row.raddr)): (row.pid, now) for row in rows}
    process_id, _ = listing.pop((client, server), (None, 0.0))
    _listed_connections.clear()
    _listed_connections.update(listing)
    return process_id
