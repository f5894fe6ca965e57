"""A registry for each rig, and when its roster is due."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from midsag.core.timebase import MILLISECOND, SECOND
from midsag.transport.address import RIG_NAME
from midsag.transport.service_metrics import ServiceMetrics
from midsag.wire.codec import MalformedError
from midsag.wire.control import Heartbeat, Reply
from midsag.wire.messages import Roster
from midsag_services.bus.registry import Registry

MAX_RIGS = 32
_INTERVAL = 500 * MILLISECOND
_FAST_INTERVAL = 25 * MILLISECOND
_JOIN_DURATION = 400 * MILLISECOND  # a passive subscriber does not report readiness
_EXPIRY_TIMEOUT = 60 * SECOND
_MAX_CLIENTS = 4096


@dataclass
class _RigState:
    registry: Registry = field(default_factory=Registry)
    last_seen: int = 0
    last_sent: int = 0
    due: int = 0
    seq: int = 0


class RigRegistries:
    def __init__(self, name: str, metrics: ServiceMetrics) -> None:
        self._name, self._metrics = name, metrics
        self._rigs = {"": _RigState()}
        self._first_seen: dict[tuple[bytes, bool], int] = {}
        self.next_due = 0

    def handle_heartbeat(self, sender: bytes, heartbeat: Heartbeat, now: int) -> Reply:
        if not re.fullmatch(RIG_NAME, heartbeat.rig):
            raise MalformedError("a heartbeat has an invalid rig name")
        if heartbeat.rig not in self._rigs:
            if len(self._rigs) >= MAX_RIGS:
                del self._rigs[min(filter(None, self._rigs), key=lambda name: self._rigs[name].last_seen)]
            self._rigs[heartbeat.rig] = _RigState()
        rig = self._rigs[heartbeat.rig]
        rig.last_seen = now
        if len(self._first_seen) > _MAX_CLIENTS:
            self._first_seen.clear()
        if now - self._first_seen.setdefault((sender, heartbeat.status is None), now) < _JOIN_DURATION:
            rig.due = rig.last_sent + _FAST_INTERVAL
        self.next_due = min(self.next_due, rig.due)
        cue = rig.registry.handle_heartbeat(heartbeat, now)
        return Reply(heartbeat.sent, now, cue, rig.registry.list_cuts(now) if heartbeat.status else ())

    def pop_due_rosters(self, now: int) -> Iterator[tuple[str, Roster]]:
        for name, rig in list(self._rigs.items()):
            if name and now - rig.last_seen > _EXPIRY_TIMEOUT:
                del self._rigs[name]
            elif now >= rig.due:
                rig.last_sent, rig.due, rig.seq = now, now + _INTERVAL, rig.seq + 1
                services = (self._metrics.get_status(now), *rig.registry.build_roster(now))
                yield name, Roster(time=now, source=self._name, seq=rig.seq, services=services)
        self.next_due = min(rig.due for rig in self._rigs.values())
