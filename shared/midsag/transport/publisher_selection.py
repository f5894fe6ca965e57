"""Selecting the publisher of each topic and stream. A receiver follows one publisher, and never mixes two."""

from dataclasses import dataclass

from midsag.core.timebase import MILLISECOND, TICK
from midsag.transport.service_metrics import ServiceMetrics
from midsag.wire.codec import MalformedError, format_address
from midsag.wire.messages import Acknowledgement, Command, Marker, Message

TAKEOVER = 4 * TICK
_MAX_INTERVAL = 500 * MILLISECOND
_MAX_SENDERS = 256


@dataclass
class _Publisher:
    identity: tuple[str, str]
    seq: int
    last_seen: int
    time: int | None = None  # of its last usable message
    interval_ns: int = 0  # the step between its last two stamps
    closed: bool = False  # its last message only ended a recording, so the next may start at the same time


class PublisherSelector:
    """A `lossless` receiver may lag, so its receive times say nothing about the publisher's liveness."""

    def __init__(self, metrics: ServiceMetrics, lossless: bool = False) -> None:
        self._metrics, self._lossless = metrics, lossless
        self._publishers: dict[tuple[str, ...], _Publisher] = {}

    def count_losses(self, message: Message, now: int) -> None:
        """Count what was lost before this message, whether or not it is usable."""
        sender = self._publishers.get(_get_key(message))
        if sender and sender.identity == _get_identity(message):
            self._metrics.lost += min(max(0, message.seq - sender.seq - 1), 2**31)
            # With no `instance`, a falling sequence number means that the publisher has restarted.
            sender.seq = max(sender.seq, message.seq) if message.instance else message.seq
            sender.last_seen = now

    def accept_message(self, message: Message, now: int) -> bool:
        """Whether a usable message is from the selected publisher, or from one that now replaces it."""
        key = _get_key(message)
        sender = self._publishers.get(key) or _Publisher(_get_identity(message), message.seq, now)
        if sender.identity != _get_identity(message):
            if not self._has_stopped(sender, message, now):
                self._metrics.report_problem(_describe_conflict(sender, message), now)
                return False
            sender.identity, sender.seq, sender.last_seen = _get_identity(message), message.seq, now
        if sender.time == message.time and not (sender.closed or _is_shared(message)):
            raise MalformedError(f"{message.topic} repeats a time stamp")
        sender.interval_ns = 0 if sender.time is None else min(message.time - sender.time, _MAX_INTERVAL)
        sender.time, sender.closed = message.time, message.end is not None and message.end <= message.time
        self._publishers.pop(key, None)
        self._publishers[key] = sender
        if len(self._publishers) > _MAX_SENDERS:
            del self._publishers[next(iter(self._publishers))]  # the one that has been silent longest
        return True

    def _has_stopped(self, sender: _Publisher, competitor: Message, now: int) -> bool:
        """Silence alone may be this receiver's own stall, and newer stamps alone a competitor with less delay."""
        timeout = max(TAKEOVER, 2 * sender.interval_ns)
        silent = self._lossless or now - sender.last_seen > timeout
        return silent and (sender.time is None or competitor.time - sender.time > timeout)


def _is_shared(message: Message) -> bool:
    """Anyone may send these, and several may share a stamp."""
    return isinstance(message, Marker | Command | Acknowledgement)


def _get_identity(message: Message) -> tuple[str, str]:
    return message.source, message.instance


def _get_key(message: Message) -> tuple[str, ...]:
    return message.topic, message.stream, *(_get_identity(message) if _is_shared(message) else ())


def _describe_conflict(sender: _Publisher, competitor: Message) -> str:
    address = format_address(competitor.topic, competitor.stream).decode()
    return (
        f"Two services publish {address}: {sender.identity[0] or 'one with no name'} "
        f"is used, and {competitor.source or 'one with no name'} is ignored. Stop one, or give it a stream with --name."
    )
