"""One process's connection to the bus."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import zmq
from msgspec.structs import replace

from midsag.core.errors import MidsagError
from midsag.core.operating_system import read_clock_ns, request_fine_timers
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.transport.address import BusAddress
from midsag.transport.clock import BusClock
from midsag.transport.clock_probes import run_probe_loop
from midsag.transport.message_validation import validate_contents
from midsag.transport.publisher_selection import PublisherSelector
from midsag.transport.service_metrics import ServiceMetrics
from midsag.transport.sockets import (
    connect_socket,
    create_bounded_socket,
    is_readable,
    receive_frames,
    require_own_bus,
    send_frames,
)
from midsag.transport.subscriptions import DEMAND_PREFIX, Subscriptions, read_subscription_events
from midsag.wire import control
from midsag.wire.codec import MalformedError, decode_message, encode_message, format_address, parse_address
from midsag.wire.messages import MAX_NAME, Message, Roster
from midsag.wire.topics import TOPICS

HEARTBEAT = 500 * MILLISECOND
_FAST_HEARTBEAT = 20 * MILLISECOND
_ROSTER_TIMEOUT = 10 * SECOND
LOSSLESS_MESSAGES = 2000
_DEFAULT_CUTS = (0, TICK // 2)  # until a subscriber has reported its requirement
# In ms. By default, TCP retries a broken link with growing back-off, and then delivers its whole backlog.
_NETWORK_OPTIONS = {
    zmq.TCP_MAXRT: 1500,
    zmq.CONNECT_TIMEOUT: 400,
    zmq.HANDSHAKE_IVL: 3000,
    zmq.RECONNECT_IVL: 50,
}
_PINGS = {zmq.HEARTBEAT_IVL: 250, zmq.HEARTBEAT_TIMEOUT: 1250}
# In seconds, for the subscriber: libzmq 4.3.5 can abort where its own pings meet a full queue.
_KEEPALIVE = {zmq.TCP_KEEPALIVE: 1, zmq.TCP_KEEPALIVE_IDLE: 1, zmq.TCP_KEEPALIVE_INTVL: 1, zmq.TCP_KEEPALIVE_CNT: 2}


class BusClient:
    """With no name, the bus does not list it.

    Each of `topics` is a topic, or the start of some, and may end in `@STREAM`, or in `@*` for every stream.
    A name that ends in `@STREAM` publishes on that stream.
    A `lossless` client drops nothing for its age, and queues LOSSLESS_MESSAGES.
    A sensor's `delay` is taken off its stamps. Video is compressed beyond loopback, unless `compress` says otherwise.
    A client that `publishes_preview` may call `has_preview_subscriber`.
    """

    def __init__(
        self,
        address: BusAddress,
        name: str = "",
        topics: Iterable[str] = (),
        playback: control.Playback | None = None,
        timeout_s: float = 20,
        lossless: bool = False,
        delay: int = 0,
        compress: bool | None = None,
        on_ready: Callable[[], None] = lambda: None,
        on_problem: Callable[[str], None] | None = None,
        key_directory: Path | None = None,
        publishes_preview: bool = False,
    ) -> None:
        if max(len(name), len(address.rig)) > MAX_NAME:
            raise MidsagError(f"The name of a service or rig is too long. Give at most {MAX_NAME} letters.")
        self._address, self._name, self._timeout = address, name, timeout_s
        self._first_topics = tuple(topics)
        self._topics: set[tuple[str, str]] = set()
        self.clock, self.metrics = BusClock(), ServiceMetrics(name, on_problem)
        self._on_ready, self._key_directory = on_ready, key_directory
        self._publishers, self._instance = PublisherSelector(self.metrics, lossless), secrets.token_hex(4)
        self._delay, self._compress = delay, not address.is_loopback if compress is None else compress
        self._stepped = 0
        self._playback, self._lossless = playback, lossless
        self.cut: int | None = None  # for its heartbeats
        self._cuts: tuple[int, ...] = _DEFAULT_CUTS
        self._seq: Counter[tuple[str, str]] = Counter()
        self._publisher_kind, self._demand = zmq.XPUB if publishes_preview else zmq.PUB, Subscriptions()
        self._ready = False
        self._next_heartbeat = 0

    def __enter__(self) -> Self:
        request_fine_timers()
        self._context = zmq.Context()
        self._control, self._out, self._in, probes = map(
            self._create_socket, (zmq.DEALER, self._publisher_kind, zmq.SUB, zmq.DEALER)
        )
        probes.linger = 0
        if self._lossless:
            self._in.rcvhwm = LOSSLESS_MESSAGES
        try:
            self._connect_sockets(probes)
        except BaseException:
            self._context.destroy(linger=0)
            raise
        threading.Thread(target=run_probe_loop, args=(probes, self.clock, self._address), daemon=True).start()
        try:
            self._join_bus()
        except BaseException:
            self._close_sockets(linger=0)
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._send_heartbeat(alive=False)
        self._close_sockets()

    def set_topics(self, topics: Iterable[str]) -> None:
        """Replace the current subscriptions."""
        requested = {parse_address(topic.encode())[:2] for topic in topics}
        self._replace_subscriptions(self._format_prefixes(self._topics), self._format_prefixes(requested))
        self._topics, self._publishers = (
            requested,
            PublisherSelector(self.metrics, self._lossless),
        )  # messages outside the subscription do not count as lost

    def publish_message(self, message: Message) -> None:
        stream = message.stream or self._name.partition("@")[2]
        self._seq[message.topic, stream] += 1
        self._send_message(
            message,
            source=self._name,
            instance=self._instance,
            seq=self._seq[message.topic, stream],
            stream=stream,
            time=message.time - self._delay,
            end=None if message.end is None else message.end - self._delay,
        )
        self.metrics.count_sent(message.topic, message.time - self._delay, self.clock.read_time())

    def has_preview_subscriber(self) -> bool:
        """Whether any client would receive a `face.view` from this one."""
        return self._has_subscriber(format_address("face.view", self._name.partition("@")[2], self._address.rig))

    def get_next_cut(self, after: int) -> int:
        """When a sensor should next end a block, so that no estimate waits for the rest of one."""
        return after + 1 + min((cut + self._delay - after - 1) % TICK for cut in self._cuts)

    def receive_message(self, until: int) -> Message | None:
        """The next usable message, or None once the bus clock has reached `until`, or jumped, and none is waiting."""
        while received := self._receive_next_input(until):
            if message := self._accept_input(received):
                return message
            if self.clock.read_time() > until + HEARTBEAT:
                break  # a flood of invalid messages must not delay a deadline
        return None

    def wait_until(self, until: int) -> None:
        """Keep sending heartbeats, for a service with no inputs."""
        self.receive_message(until)

    def wait_for_roster(self) -> Roster:
        """For a client that subscribes to `bus.roster`. Messages before the roster are dropped."""
        deadline = self.clock.read_time() + _ROSTER_TIMEOUT
        while self.clock.read_time() < deadline:
            if isinstance(message := self.receive_message(deadline), Roster):
                return message
        raise MidsagError(f"The bus at {self._address} sends no list of services. Restart it.")

    def wait_for_cue(self) -> control.Cue:
        """When to start the file that `playback` told the bus of."""
        while not (self._playback and self._playback.cue):
            self.wait_until(self.clock.read_time() + _FAST_HEARTBEAT)
        return self._playback.cue

    def _has_subscriber(self, address: bytes) -> bool:
        for event in read_subscription_events(self._out):
            if event[1:].startswith(DEMAND_PREFIX):
                self._demand.apply_event(event)
        return self._demand.has_subscriber(DEMAND_PREFIX + address)

    def _format_prefixes(self, topics: set[tuple[str, str]]) -> list[bytes]:
        return [
            format_address(topic, stream if stream != "*" and topic in TOPICS else "", self._address.rig)
            for topic, stream in topics
        ]

    def _replace_subscriptions(self, old_prefixes: list[bytes], new_prefixes: list[bytes]) -> None:
        for prefix in new_prefixes:
            self._in.subscribe(prefix)
        for prefix in old_prefixes:
            self._in.unsubscribe(prefix)

    def _send_message(self, message: Message, **stamps: Any) -> None:
        send_frames(self._out, encode_message(message, self._address.rig, self._compress, **stamps))

    def _create_socket(self, kind: int) -> zmq.Socket:
        socket = create_bounded_socket(self._context, kind)
        socket.immediate = kind != zmq.SUB  # do not queue messages for a bus that is down
        if not self._address.is_loopback:
            for option, value in (_NETWORK_OPTIONS | (_KEEPALIVE if kind == zmq.SUB else _PINGS)).items():
                socket.set(option, value)
        return socket

    def _close_sockets(self, linger: int | None = None) -> None:
        for socket in (self._control, self._out, self._in):
            socket.close(linger)
        self._context.term()  # at which the probing thread closes its own

    def _connect_sockets(self, probes: zmq.Socket) -> None:
        for socket, endpoint in (
            (probes, self._address.control),
            (self._control, self._address.control),
            (self._out, self._address.publish),
            (self._in, self._address.subscribe),
        ):
            try:
                connect_socket(socket, endpoint, self._key_directory)
            except zmq.ZMQError as error:
                raise MidsagError(f"{self._address} names no machine. Give the bus's own host in --bus.") from error

    def _join_bus(self) -> None:
        # Subscriptions travel in order, so once this greeting comes back, both directions work for every topic.
        greeting = f"hello.{secrets.token_hex(8)}".encode()
        self.set_topics(self._first_topics)
        self._in.subscribe(greeting)
        deadline, is_echoed = time.monotonic() + self._timeout, False
        while not is_echoed or not self.clock.settled:
            if time.monotonic() > deadline:
                raise MidsagError(
                    f"No bus answers at {self._address}. Start `midsag demo`, `midsag run` or "
                    "`midsag service bus`, or check --bus."
                )
            if not is_echoed:
                self._out.send(greeting)
            until = time.monotonic() + 0.005
            while time.monotonic() < until and self._in.poll(5):
                is_echoed |= receive_frames(self._in)[0] == greeting
        require_own_bus(self._address, self._key_directory)
        self._in.unsubscribe(greeting)
        self._announce_ready()

    def _announce_ready(self) -> None:
        self._ready = True
        self._send_heartbeat()
        self._on_ready()

    def _receive_next_input(self, until: int) -> Message | list[Any] | None:
        while True:
            if self._detect_clock_step():
                return None
            now = read_clock_ns()
            if now >= self._next_heartbeat:
                self._send_heartbeat()
            remaining = max(0, min(until - self.clock.convert_local_time(now), self._next_heartbeat - now))
            if received := self._wait_for_input(remaining):
                return received
            if self.clock.read_time() >= until:
                return None

    def _wait_for_input(self, timeout: int) -> Message | list[Any] | None:
        if self._topics:
            return receive_frames(self._in) if is_readable(self._in, timeout) else None
        if timeout:
            time.sleep(timeout / SECOND)  # finer than ZeroMQ's whole milliseconds
        return None

    def _is_subscribed(self, topic: str, stream: str, rig: str) -> bool:
        """A subscription lets through every address that starts with it."""
        is_match = any(topic.startswith(start) and pattern in (stream, "*") for start, pattern in self._topics)
        return is_match and rig == self._address.rig and not topic.startswith("hello.")

    def _accept_input(self, received: Message | list[Any]) -> Message | None:
        if isinstance(received, Message):
            address = received.topic, received.stream, self._address.rig
        else:
            address = parse_address(received[0])
        if not self._is_subscribed(*address):
            return None
        now = self.clock.read_time()
        try:
            message = received if isinstance(received, Message) else decode_message(received)
            self._publishers.count_losses(message, now)
            validate_contents(message, now)
            if not self._lossless and now - message.time > TOPICS[message.topic].max_age:
                self.metrics.late += 1
            elif self._publishers.accept_message(message, now):
                return message
        except MalformedError as error:
            self.metrics.count_malformed_message(str(error), now)
        return None

    def _send_heartbeat(self, alive: bool = True) -> None:
        self._take_replies()
        now, status = read_clock_ns(), None
        if self._ready and self._name:
            error_ms = self.clock.estimate_error(now) / MILLISECOND
            status = replace(self.metrics.get_status(self.clock.read_time()), alive=alive, clock_error_ms=error_ms)
        heartbeat = control.Heartbeat(now, status, self._playback, self._address.rig, self.cut)
        fast = bool(self._playback and not self._playback.cue)
        try:
            self._control.send(control.pack_control(heartbeat), zmq.NOBLOCK)
        except zmq.Again:  # each socket connects independently
            fast = True
        self._next_heartbeat = now + (_FAST_HEARTBEAT if fast else HEARTBEAT)

    def _take_replies(self) -> None:
        """Read the replies to earlier heartbeats. They never wake the client."""
        while is_readable(self._control):
            with suppress(MalformedError):
                reply = control.unpack_control(self._control.recv(), control.Reply)
                self._cuts = reply.cuts or _DEFAULT_CUTS
                if self._playback and not self._playback.cue:
                    self._playback = replace(self._playback, cue=reply.cue)

    def _detect_clock_step(self) -> bool:
        """A step of the bus clock invalidates every stored timestamp, here and in the caller."""
        step = self.clock.stepped - self._stepped
        if step:
            self._stepped += step
            self._publishers = PublisherSelector(self.metrics, self._lossless)
            self.metrics.reset_timestamps()
            if self._playback and (cue := self._playback.cue):
                origin = cue.origin + round(step / TICK) * TICK
                self._playback = replace(self._playback, cue=replace(cue, origin=origin))
        return bool(step)
