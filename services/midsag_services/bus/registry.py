"""The registry of live services and their playback start times."""

from dataclasses import dataclass

from msgspec.structs import replace

from midsag.core.timebase import MILLISECOND, SECOND, TICK, ceil_to_index, ceil_to_tick
from midsag.stages.feature_grid import GRID_PERIOD
from midsag.wire.control import Cue, Heartbeat, Playback
from midsag.wire.messages import ServiceStatus

_LIVENESS_TIMEOUT = 2 * SECOND
_EXPIRY_TIMEOUT = 60 * SECOND
_CUE_NOTICE = 100 * MILLISECOND
_MAX_SERVICES = 1000
_MAX_CUTS = 8
_NAME_CONFLICT = "Two services have this name. Stop one, or give it another with --name."


@dataclass
class _Peer:
    status: ServiceStatus
    last_seen: int
    playback: Playback | None
    cut: int | None = None
    previous_process: tuple[str, int] | None = None  # the process that had the name before this one
    conflict_time: int | None = None


def _get_process_key(status: ServiceStatus) -> tuple[str, int]:
    return status.host, status.pid


class Registry:
    def __init__(self) -> None:
        self._peers: dict[str, _Peer] = {}

    def handle_heartbeat(self, heartbeat: Heartbeat, now: int) -> Cue | None:
        """Return the playback cue for a service that plays a file, once its dependencies are ready."""
        status, playback = heartbeat.status, heartbeat.playback
        if status is None or (status.name not in self._peers and len(self._peers) >= _MAX_SERVICES):
            return None
        if playback and not playback.cue:
            playback = replace(playback, cue=self._find_current_cue(playback, now))
        peer = self._peers.setdefault(status.name, _Peer(status, now, playback))
        if _get_process_key(status) != _get_process_key(peer.status):
            if not status.alive:
                return None  # the final heartbeat of a replaced process
            if _get_process_key(status) == peer.previous_process:
                peer.conflict_time = now  # two processes alternate, which a restart never causes
            peer.previous_process = _get_process_key(peer.status)
        if peer.conflict_time is not None and now - peer.conflict_time < _LIVENESS_TIMEOUT:
            status = replace(status, problem=_NAME_CONFLICT)
        peer.status, peer.last_seen, peer.playback, peer.cut = status, now, playback, heartbeat.cut
        if playback and not playback.cue and self._can_start(playback, now):
            self._assign_cue(now)
        return peer.playback.cue if peer.playback else None

    def list_cuts(self, now: int) -> tuple[int, ...]:
        return tuple({peer.cut for peer in self._get_alive_peers(now).values() if peer.cut is not None})[:_MAX_CUTS]

    def build_roster(self, now: int) -> tuple[ServiceStatus, ...]:
        self._peers = {name: peer for name, peer in self._peers.items() if now - peer.last_seen < _EXPIRY_TIMEOUT}
        alive = self._get_alive_peers(now)
        return tuple(replace(peer.status, alive=name in alive) for name, peer in self._peers.items())

    def _get_alive_peers(self, now: int) -> dict[str, _Peer]:
        return {
            name: peer
            for name, peer in self._peers.items()
            if peer.status.alive and now - peer.last_seen < _LIVENESS_TIMEOUT
        }

    def _find_current_cue(self, playback: Playback, now: int) -> Cue | None:
        cues = (peer.playback.cue for peer in self._get_alive_peers(now).values() if peer.playback)
        return next((cue for cue in cues if cue and cue.period >= playback.duration), None)

    def _can_start(self, playback: Playback, now: int) -> bool:
        return self._get_alive_peers(now).keys() >= set(playback.waits_for)

    def _assign_cue(self, now: int) -> None:
        waiting = [(p, p.playback) for p in self._get_alive_peers(now).values() if p.playback and not p.playback.cue]
        period = max([TICK, *(ceil_to_tick(playback.duration) for _, playback in waiting)])
        # At this phase, a played file gives the same features as the file itself.
        origin = ceil_to_index(now + _CUE_NOTICE, GRID_PERIOD) * GRID_PERIOD
        for peer, playback in waiting:
            peer.playback = replace(playback, cue=Cue(origin, period))
