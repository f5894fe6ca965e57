"""Switching a service's model: receiving it from `midsag load`, or from a peer after a missed load."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import msgspec

from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND, ceil_to_tick
from midsag.models.model import Model
from midsag.stages.trial import validate_model
from midsag.transport.client import BusClient
from midsag.transport.commands import acknowledge_command
from midsag.wire.messages import Command, Message, Roster
from midsag.wire.topology import SERVICES
from midsag_services.runner import loading
from midsag_services.runner.live_model import (
    LiveModel,
    compute_digest,
    list_model_services,
    parse_load_number,
    parse_short_digest,
)
from midsag_services.runner.options import ServiceOptions

Prepared = TypeVar("Prepared")
TOPICS = ("command.request@*", "bus.roster")
_START_DURATION_S = 3
_INTERRUPTED = "has restarted, or another load has begun. Try again."
_MAX_SWITCH_DELAY = 10 * SECOND
_PAUSE_BETWEEN_FETCHES = 5 * SECOND


class _Request(msgspec.Struct):
    step: Literal["part", "check", "change", "fetch"]
    digest: str = ""
    name: str = "the model"
    offset: int = 0
    at: int = 0
    number: int = 0
    path: str = ""


class ModelChange(NamedTuple, Generic[Prepared]):
    live: LiveModel
    prepared: Prepared
    switch_time: int = 0
    number: int = 0


class ModelSwitcher(Generic[Prepared]):
    """`prepare` builds the service's state from a model, or raises. It runs in a thread, so output continues."""

    def __init__(
        self, client: BusClient, options: ServiceOptions, live: LiveModel, prepare: Callable[[Model], Prepared]
    ) -> None:
        self._client, self._options, self._prepare = client, options, prepare
        self._live, self._number, self._start_time = live, 0, time.monotonic()
        self._is_own_file_checked = False
        client.metrics.model = live.format_label()
        self._worker = ThreadPoolExecutor(1)
        self._incoming, self._incoming_load = bytearray(), ("", "")  # its sender and its digest
        self._checking: Command | None = None
        self._checked: Future[ModelChange[Prepared]] | None = None
        self._fetched: Future[ModelChange[Prepared] | None] | None = None
        self._next_fetch = 0
        self._pending: ModelChange[Prepared] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether `poll_change` should be called soon."""
        return bool(self._checking or self._fetched)

    def handle_message(self, message: Message) -> None:
        if isinstance(message, Roster):
            self._synchronise_with_peers(message)
        elif isinstance(message, Command) and message.verb == loading.VERB and self._options.name in message.to:
            try:
                self._handle_request(message, msgspec.convert(message.arguments, _Request))
            except (MidsagError, msgspec.ValidationError) as error:
                acknowledge_command(self._client, message, str(error))

    def poll_change(self) -> ModelChange[Prepared] | None:
        """Return each committed model change once."""
        if self._checking and self._checked and self._checked.done():
            acknowledge_command(self._client, self._checking, _describe_failure(self._checked), number=self._number)
            self._checking = None
        if self._fetched and self._fetched.done():
            if problem := _describe_failure(self._fetched):
                self._client.metrics.report_problem(
                    f"Cannot take the model now in use. {problem}", self._client.clock.read_time()
                )
            elif (fetched := self._fetched.result()) and (fetched.number > self._number or not self._number):
                self._commit_change(fetched)
                if not fetched.number:
                    self._client.metrics.report_problem(
                        f"{self._options.model}: has changed, so this service took the model that the others run. "
                        "Change all of them with `midsag load`.",
                        self._client.clock.read_time(),
                    )
            self._fetched = None
        change, self._pending = self._pending, None
        return change

    def _handle_request(self, command: Command, request: _Request) -> None:
        if request.step == "fetch":
            if request.path not in ("", str(self._options.model)):
                raise MidsagError("was started with another file.")
            part = self._live.content[request.offset : request.offset + loading.PART_BYTES]
            acknowledge_command(self._client, command, part=part, digest=self._live.digest, number=self._number)
            return
        if request.step == "part" and not request.offset:
            self._abandon_check()
            self._incoming, self._incoming_load = bytearray(), (command.instance, request.digest)
        if (command.instance, request.digest) != self._incoming_load:
            raise MidsagError(_INTERRUPTED)
        if request.step == "check":
            self._abandon_check()
            content, self._incoming = self._incoming, bytearray()
            self._checking, self._checked = command, self._worker.submit(self._validate_upload, content, request)
            return
        if request.step == "part":
            loading.validate_model_size(len(self._incoming) + len(command.payload), request.name)
            self._incoming += command.payload
        elif not self._checked or not self._checked.done() or _describe_failure(self._checked):
            raise MidsagError("has not accepted this model.")
        elif request.at > self._client.clock.read_time() + _MAX_SWITCH_DELAY or request.number <= self._number:
            raise MidsagError("was given a tick too far ahead, or the number of an earlier load.")
        else:
            self._commit_change(self._checked.result()._replace(switch_time=request.at, number=request.number))
            self._checked = None
        acknowledge_command(self._client, command)

    def _abandon_check(self) -> None:
        if self._checking:
            acknowledge_command(self._client, self._checking, _INTERRUPTED)
        self._checking = self._checked = None

    def _commit_change(self, change: ModelChange[Prepared]) -> None:
        # After a late commit, switch immediately: rows that were already sent must not be repeated.
        self._live, self._number = change.live, change.number
        self._pending = change._replace(
            switch_time=ceil_to_tick(max(change.switch_time, self._client.clock.read_time()))
        )
        self._client.metrics.model = change.live.format_label(change.number)

    def _synchronise_with_peers(self, roster: Roster) -> None:
        peers = [
            service
            for service in list_model_services(roster.services, self._options.stream)
            if service.name != self._options.name
        ]
        ahead = max(peers, key=parse_load_number, default=None)
        if ahead and parse_load_number(ahead) > self._number and not self._fetched and roster.time >= self._next_fetch:
            self._next_fetch = roster.time + _PAUSE_BETWEEN_FETCHES
            self._fetched = self._worker.submit(self._fetch_change, ahead.name)
        elif peers and not (self._is_own_file_checked or self._fetched or self._number):
            self._is_own_file_checked = True
            if time.monotonic() < self._start_time + _START_DURATION_S:  # later, the peers are the newcomers
                others = [peer.name for peer in peers if not self._live.digest.startswith(parse_short_digest(peer))]
                self._fetched = self._worker.submit(self._fetch_overwritten_file, others) if others else None

    def _fetch_overwritten_file(self, peers: list[str]) -> ModelChange[Prepared] | None:
        """What a peer read from this service's own path. A peer with another path runs another model on purpose."""
        for peer in peers:
            with suppress(MidsagError):
                return self._fetch_change(peer, path=str(self._options.model))
        return None

    def _fetch_change(self, peer: str, path: str = "") -> ModelChange[Prepared]:
        content, number = loading.fetch_model(self._options.bus, peer, path)
        return self._validate_model(content, f"{peer}'s model")._replace(number=number)

    def _validate_upload(self, parts: bytearray, request: _Request) -> ModelChange[Prepared]:
        if compute_digest(content := bytes(parts)) != request.digest:
            raise MidsagError(f"{request.name}: arrived incomplete. Try again.")
        return self._validate_model(content, request.name)

    def _validate_model(self, content: bytes, name: str) -> ModelChange[Prepared]:
        live = LiveModel.parse_bytes(content, name)
        if SERVICES[self._options.kind].modality != "face":  # face services idle while the model reads audio alone
            self._options.require_modality(live.model, name)
        if self._options.kind != "viewer":
            validate_model(live.model, name)
        live = LiveModel.parse_bytes(content, name, self._options.estimator_names)
        return ModelChange(live, self._prepare(live.model))


def _describe_failure(work: Future[Any]) -> str:
    error = work.exception()
    if error is None or isinstance(error, MidsagError):
        return str(error or "")
    return f"cannot run this model ({error!r:.200}). Make it again with `midsag train`."
