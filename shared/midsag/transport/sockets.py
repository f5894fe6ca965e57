"""ZeroMQ sockets with the limits and the encryption that every process shares."""

from pathlib import Path
from socket import create_connection
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND, ceil_to_index
from midsag.transport import keys
from midsag.transport.address import BusAddress, is_loopback
from midsag.transport.local_account import has_foreign_listener
from midsag.wire.codec import MAX_FRAME_BYTES, MalformedError

QUEUE_MESSAGES = 200
MAX_FRAMES = 16
MAX_MESSAGE_BYTES = MAX_FRAME_BYTES + 2**20
_MORE, _READABLE = int(zmq.SNDMORE), int(zmq.POLLIN)
_COPY_UP_TO_BYTES = 65_536
_HANDSHAKE_SECONDS = 2
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
_ZMTP_3_SIGNATURE = b"\xff" + bytes(8) + b"\x7f\x03"


def create_bounded_socket(context: zmq.Context, kind: int) -> zmq.Socket:
    socket = context.socket(kind)
    socket.hwm = QUEUE_MESSAGES
    socket.maxmsgsize = MAX_FRAME_BYTES
    socket.linger = 200  # ms: long enough for a last message, short enough for a quick stop
    return socket


def connect_socket(socket: zmq.Socket, endpoint: str, directory: Path | None = None) -> None:
    """With CURVE where `directory` or MIDSAG_KEYS has keys. The control socket learns whether the bus accepts them."""
    host, _, port = endpoint.removeprefix("tcp://").rpartition(":")
    socket.maxmsgsize = MAX_FRAME_BYTES
    if directory := directory or keys.get_key_directory():
        own = directory / keys.CLIENT if (directory / keys.CLIENT).exists() else directory
        socket.curve_serverkey = keys.read_curve_key(own / keys.BUS_PUBLIC)
        socket.curve_secretkey = secret = keys.read_curve_key(own / keys.CLIENT_SECRET, secret=True)
        socket.curve_publickey = zmq.curve_public(secret)
    elif not (is_loopback(host) or keys.is_private_network()):
        raise keys.create_missing_keys_error(
            f"--bus {endpoint} is beyond loopback, so faces and voices would travel in the clear."
        )
    if socket.type != zmq.DEALER:
        socket.connect(endpoint)
        return
    with socket.get_monitor_socket(_REFUSALS | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CONNECT_RETRIED) as monitor:
        try:
            socket.connect(endpoint)
            event = recv_monitor_message(monitor)["event"] if monitor.poll(1000 * _HANDSHAKE_SECONDS) else 0
        finally:
            socket.disable_monitor()
    if event & _REFUSALS:
        _raise_refusal_error(host, int(port), directory, unknown_client=event == zmq.EVENT_HANDSHAKE_FAILED_AUTH)


def require_own_bus(address: BusAddress, key_directory: Path | None) -> None:
    """With no keys, another account's program at the bus's port would receive all that a client publishes."""
    is_trusted = key_directory or keys.get_key_directory() or keys.is_private_network()
    if not is_trusted and address.is_loopback and has_foreign_listener(address.port + 1):
        raise _create_account_error(address.host, address.port)


def _create_account_error(host: str, port: int) -> MidsagError:
    return MidsagError(
        f"The bus at {host}:{port} belongs to another account. Run this in that account, start both with the same "
        "--keys, or choose another address with --bus."
    )


def _raise_refusal_error(host: str, port: int, directory: Path | None, unknown_client: bool) -> None:
    """Return without raising if the bus did not refuse on purpose, as when the bus died in the handshake."""
    bus, mechanism = f"The bus at {host}:{port}", _read_mechanism(host, port)
    remedy = f"Copy the {keys.CLIENT}/ directory of the bus's keys to this machine, and pass it with --keys."
    if mechanism == b"NULL" and directory:
        raise MidsagError(f"{bus} uses no keys. Start it with --keys too, or leave out --keys and {keys.KEYS} here.")
    if mechanism == b"NULL" and is_loopback(host):
        raise _create_account_error(host, port)
    if mechanism == b"CURVE" and not directory:
        raise MidsagError(f"{bus} needs a key. {remedy}")
    if mechanism == b"CURVE":
        cause = "does not know the client key" if unknown_client else "does not match the bus key"
        raise MidsagError(f"{bus} {cause} in {directory}. {remedy}")


def _read_mechanism(host: str, port: int) -> bytes:
    """From the peer's greeting (ZeroMQ RFC 23), since ZeroMQ reports most rejections as a plain disconnect."""
    try:
        with create_connection((host, port), _HANDSHAKE_SECONDS) as peer, peer.makefile("rb") as greeting:
            peer.sendall(_ZMTP_3_SIGNATURE)
            return greeting.read(32)[12:].rstrip(b"\0")
    except OSError:
        return b""


def is_readable(socket: zmq.Socket, within: int = 0) -> bool:
    return bool(zmq.zmq_poll([(socket, _READABLE)], ceil_to_index(within, MILLISECOND)))


def send_frames(socket: zmq.Socket, frames: list[Any]) -> None:
    """As `send_multipart`, without its checks and enum arithmetic on every frame."""
    for frame in frames[:-1]:
        socket.send(frame, _MORE)
    socket.send(frames[-1])


def receive_bounded_message(socket: zmq.Socket) -> list[zmq.Frame]:
    """ZeroMQ itself caps only the size of each frame."""
    frames = [last := socket.recv(copy=False)]
    while last.more:
        last = socket.recv(copy=False)
        if len(frames) <= MAX_FRAMES:
            frames.append(last)
    if len(frames) > MAX_FRAMES or sum(map(len, frames)) > MAX_MESSAGE_BYTES:
        raise MalformedError(f"it has over {MAX_FRAMES} frames or {MAX_MESSAGE_BYTES // 2**20} MiB")
    return frames


def receive_frames(socket: zmq.Socket) -> list[Any]:
    try:
        return unwrap_frames(receive_bounded_message(socket))
    except MalformedError:
        return [b""]  # no topic; the bus passes on no such message


def unwrap_frames(frames: list[zmq.Frame]) -> list[Any]:
    """Images stay in ZeroMQ's memory. Small frames are copied, which also aligns their arrays."""
    return [frames[0].bytes, *(frame.buffer if len(frame) > _COPY_UP_TO_BYTES else frame.bytes for frame in frames[1:])]
