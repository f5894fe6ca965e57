"""The thread that admits clients and limits memory, so that neither delays a message."""

import threading
from collections.abc import Sequence
from typing import Self

import zmq

from midsag.core.operating_system import CAN_SHUT_DOWN_ZMQ_CONNECTIONS
from midsag.core.timebase import SECOND
from midsag.transport.sockets import is_readable
from midsag_services.bus import authentication
from midsag_services.bus.connections import Connections
from midsag_services.bus.memory_limit import MemoryLimit


class Guard:
    """With `known_keys` it admits their holders; with `own_account_only`, this account's processes."""

    def __init__(
        self,
        context: zmq.Context,
        ports: Sequence[Connections],
        known_keys: set[bytes] | None,
        own_account_only: bool,
        is_process_shared: bool = False,
    ) -> None:
        self._ports, self._known_keys, self._own_account_only = ports, known_keys, own_account_only
        self._requests = context.socket(zmq.REP)
        self._requests.bind(authentication.ENDPOINT)
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._run_loop, daemon=True)
        self.memory_limit = MemoryLimit(ports, is_encrypted=known_keys is not None, is_process_shared=is_process_shared)
        self.problem = ""  # the forwarding thread reports and clears it

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run_loop(self) -> None:
        while not self._stopping.is_set():
            has_request = is_readable(self._requests, round(self.memory_limit.interval_s * SECOND))
            request = self._requests.recv_multipart() if has_request else None
            # ZeroMQ reports a connection before its handshake, so each is checked before its request is answered.
            for port in self._ports:
                port.read_events()
                if self._own_account_only and (request or CAN_SHUT_DOWN_ZMQ_CONNECTIONS):
                    authentication.disconnect_other_accounts(port)
            if request:
                has_unchecked = not CAN_SHUT_DOWN_ZMQ_CONNECTIONS and any(port.unchecked for port in self._ports)
                is_blocked = self._own_account_only and has_unchecked
                authentication.answer_request(self._requests, request, self._known_keys, is_blocked)
            self.problem = self.memory_limit.enforce_limit() or self.problem
