"""Records into a directory, from a `record` command that says start to one that says stop."""

import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from midsag.core.errors import MidsagError
from midsag.core.files import find_existing_parent
from midsag.core.timebase import SECOND
from midsag.recording.reader import RecordingReader
from midsag.recording.topics import expand_patterns
from midsag.recording.writer import RecordingWriter
from midsag.transport.client import BusClient
from midsag.transport.commands import acknowledge_command
from midsag.wire.messages import Command, Marker
from midsag_services.recorder.session import Session, stop_on_signals
from midsag_services.recorder.take_monitor import TakeMonitor
from midsag_services.runner import supervision
from midsag_services.runner.options import ServiceOptions

DEFAULT_DIRECTORY = Path("recordings")
_STALE = 3 * SECOND  # the requester has timed out by then
_FILE_PATTERN = "????-??-??_??-??-??*.mcap"
_RESUME_WINDOW_S = 60  # after a longer outage, nobody expects to be recorded
_ACTIONS = ("start", "stop", "state", "discard", "keep")


def main(options: ServiceOptions) -> None:
    # A thread cannot install signal handlers. Its client raises SystemExit instead, also between two messages.
    stopping = threading.Event() if supervision.THREAD_HOST.get() else stop_on_signals()
    recorder = Recorder(options)
    restart_state = supervision.get_restart_state()
    if restart_state == "recording" or (not supervision.is_supervised() and recorder.has_interrupted_recording()):
        with suppress(MidsagError):  # the recorder reports it, and the other services keep running
            recorder.start_recording()
    elif not restart_state and supervision.is_supervised() and options.own.get("output"):
        # `demo` and `run` name a directory only for --record, which asks for the whole run.
        recorder.start_recording()
    try:
        with options.create_client(["command.request@*"]) as client:
            while not stopping.is_set():
                recorder.run_iteration(client)
    finally:
        recorder.close_session()


class Recorder:
    def __init__(self, options: ServiceOptions) -> None:
        self._name, self._bus = options.name, options.bus
        self._directory = options.own.get("output") or DEFAULT_DIRECTORY
        topics = options.own.get("topics")
        self._topics = expand_patterns([*topics, "marker"] if topics else ())
        self._compress = options.own.get("compress") != "never"
        self._monitor = TakeMonitor(self._directory)
        self._session: Session | None = None  # the last one stays, for its state
        self._recording, self._printed, self._start_failure = False, "", ""

    @property
    def _problem(self) -> str:
        return self._start_failure or (self._session.problem if self._session else "")

    def has_interrupted_recording(self) -> bool:
        """Whether the newest file was left unclosed just now. Docker restarts a crashed recorder with no state."""
        with suppress(OSError, MidsagError):
            if paths := list(self._directory.glob(_FILE_PATTERN)):
                path = max(paths, key=lambda path: path.stat().st_mtime)
                return time.time() - path.stat().st_mtime < _RESUME_WINDOW_S and RecordingReader(path).lost is None
        return False

    def start_recording(self) -> None:
        if self._recording:
            return
        try:
            self._session = Session(self._bus, self._choose_path(), self._topics, self._compress, self._monitor)
        except MidsagError as error:
            self._start_failure = str(error)
            supervision.save_restart_state("idle")
            raise
        self._monitor.open_file(self._session.path)
        self._recording, self._start_failure = True, ""
        supervision.save_restart_state("recording")

    def stop_recording(self) -> None:
        supervision.save_restart_state("idle")
        self.close_session()

    def close_session(self) -> None:
        if self._recording and self._session:
            self._recording = False
            self._session.close()
            self._monitor.close_file()

    def run_iteration(self, client: BusClient) -> None:
        if self._recording and self._session:
            self._session.receive_messages(client.metrics)
            if self._session.failure:
                self.stop_recording()
        self._report_problem(client)
        command = client.receive_message(client.clock.read_time() + (0 if self._recording else SECOND // 5))
        if isinstance(command, Command) and command.verb == "record" and self._name in command.to:
            try:
                acknowledge_command(client, command, **self._handle_command(command, client))
            except MidsagError as error:
                acknowledge_command(client, command, str(error))

    def _choose_path(self, suffix: str = "") -> Path:
        stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}{suffix}"
        paths = (self._directory / f"{stem}{f'_{number}' * (number > 1)}.mcap" for number in count(1))
        return next(path for path in paths if not os.path.lexists(path))

    def _handle_command(self, command: Command, client: BusClient) -> dict[str, Any]:
        action, now = command.arguments.get("action", "start"), client.clock.read_time()
        if action not in _ACTIONS:
            raise MidsagError(f"The action must be one of {', '.join(_ACTIONS)}.")
        if action not in ("stop", "state") and now - command.time > _STALE:
            raise MidsagError("The command came too late. Ask again.")
        if action == "start":
            self.start_recording()
        elif action == "stop":
            self.stop_recording()
        elif action != "state":
            marker = self._monitor.create_decision(str(command.arguments.get("take_id")), action == "keep", now)
            self._store_decision(marker, client)
        state = self._monitor.get_state(str(command.arguments.get("revision"))) | self._measure_disk()
        state |= self._session.get_state() if self._session else {}
        return state | {"recording": self._recording, "trouble": self._problem}

    def _store_decision(self, marker: Marker, client: BusClient) -> None:
        """While no recording is open, the marker gets a file of its own."""
        if self._recording:
            client.publish_message(marker)
            return
        with RecordingWriter(self._choose_path(f"_{marker.event}")) as writer:
            writer.write_message(marker, marker.time)
            writer.flush()
            self._monitor.apply_marker(marker, writer.path)

    def _measure_disk(self) -> dict[str, Any]:
        free_bytes = shutil.disk_usage(find_existing_parent(self._directory / "file")).free
        byte_rate = self._session.byte_rate if self._session and self._session.seconds > 1 else 0
        return {"free_bytes": free_bytes, "free_seconds": free_bytes / byte_rate if byte_rate else None}

    def _report_problem(self, client: BusClient) -> None:
        problem = self._problem
        client.metrics.lost = self._session.lost if self._session else 0
        if problem:
            client.metrics.report_problem(problem, client.clock.read_time())
            if problem != self._printed and not supervision.is_supervised():
                print(f"recorder: {problem}", file=sys.stderr, flush=True)
        self._printed = problem
