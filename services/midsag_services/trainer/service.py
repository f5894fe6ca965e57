"""Handles the `calibrate` command. A child process collects and trains, which keeps this service small."""

from contextlib import ExitStack
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.core.timebase import SECOND
from midsag.models.model import Model
from midsag.transport.commands import acknowledge_command
from midsag.wire.messages import Command, Roster, ServiceStatus
from midsag_services.runner.live_model import LiveModel, list_model_services, parse_load_number
from midsag_services.runner.loading import fetch_model
from midsag_services.runner.options import ServiceOptions
from midsag_services.trainer.child import Child
from midsag_services.trainer.state import Job, State

_MAX_FACE_ATTEMPTS = 3
_CAMERA_SERVICES = {"capture-video", "capture-browser"}


class _Request(msgspec.Struct):
    action: Literal["start", "finish", "cancel", "state", "fetch"]
    speaker: Annotated[str, msgspec.Meta(max_length=200)] = ""


def main(options: ServiceOptions) -> None:
    trainer = Trainer(options)
    with options.create_client(["command.request@*", "bus.roster"]) as client, ExitStack() as cleanup:
        cleanup.callback(trainer.stop_children)  # the process may outlive this service
        while True:
            message = client.receive_message(client.clock.read_time() + SECOND)
            if isinstance(message, Roster):
                if problem := trainer.handle_roster(message):
                    client.metrics.report_problem(problem, client.clock.read_time())
            elif isinstance(message, Command) and message.verb == "calibrate" and options.name in message.to:
                try:
                    acknowledge_command(
                        client, message, **trainer.handle_request(msgspec.convert(message.arguments, _Request))
                    )
                except (MidsagError, msgspec.ValidationError) as error:
                    acknowledge_command(client, message, str(error))


class Trainer:
    def __init__(self, options: ServiceOptions) -> None:
        if options.model is None:
            raise MidsagError(f"{options.name} needs a model. Pass --model FILE.")
        require_file(options.model)
        topics = options.choose_streams(("audio.pcm", "video.frame"))
        self._bus, self._job = options.bus, Job(str(options.bus), options.model.read_bytes(), topics, options.stream)
        self._source = self._job.model  # the file that the last calibration started from
        first = LiveModel.parse_bytes(self._job.model, str(options.model), options.estimator_names)
        self._first_label = first.format_label()
        self._face_attempts_left = _MAX_FACE_ATTEMPTS if first.model.card.learns_face else 0
        self._newest_service: ServiceStatus | None = None
        self._child: Child | None = None
        self._face_learner: Child | None = None
        self._finished_model = b""

    def handle_roster(self, roster: Roster) -> str:
        """The face is learned while video arrives, no calibration runs and the rig's first model is in use.

        Returns the reason for a failure, after which learning starts again a few times.
        """
        newest = max(list_model_services(roster.services, self._job.stream), key=parse_load_number, default=None)
        previous, self._newest_service = self._newest_service, newest or self._newest_service
        is_first_model_back = self._is_first_model(self._newest_service) and not self._is_first_model(previous)
        if is_first_model_back and self._state.state == "done":
            self.stop_children()  # another person is next
        learner = self._face_learner
        if learner and learner.state.state == "failed":
            self._face_learner, self._face_attempts_left = None, self._face_attempts_left - 1
            return f"The face was not learned. {learner.state.message}"
        if learner and learner.state.model:
            return ""
        if self._child or not self._is_first_model(self._newest_service):
            if learner:
                learner.kill_process()
            self._face_learner = None
        elif self._face_attempts_left and not learner:
            names = {service.name.partition("@")[0] for service in roster.services if service.alive}
            if "face" in names and names & _CAMERA_SERVICES:
                self._face_learner = Child(replace(self._job, is_automatic=True), "")
        return ""

    def handle_request(self, request: _Request) -> dict[str, Any]:
        if request.action == "start":
            if self._state.state == "training":
                raise MidsagError("A calibration is being trained. Wait for it, or cancel it.")
            self._source = self._choose_source()
            self.stop_children()
            self._child = Child(replace(self._job, model=self._source), request.speaker)
        elif request.action == "cancel" and self._child:
            self.stop_children()
        elif request.action == "finish":
            if not self._child:
                raise MidsagError("No speech has been received. Start a calibration first.")
            self._child.finish_recording(request.speaker)
        state = self._state
        model = state.model or self._finished_model
        answer = asdict(state) | {"model": model, "has_model": bool(model)}
        answer["speaker"] = self._child.speaker if self._child else ""
        if request.action != "fetch":
            del answer["model"]
        elif not model:
            raise MidsagError("There is no calibrated model yet. Finish a calibration first.")
        return answer

    @property
    def _state(self) -> State:
        """The learned face is reported once it is in use, so that the page can offer to save it."""
        if self._face_learner and self._face_learner.state.state == "done":
            return self._face_learner.state
        return self._child.state if self._child else State()

    def _is_first_model(self, service: ServiceStatus | None) -> bool:
        return service is None or service.model.startswith(self._first_label)

    def _choose_source(self) -> bytes:
        """The running model. For a calibration of an earlier source, that source, so that voices do not add up."""
        if not self._newest_service or self._is_first_model(self._newest_service):
            return self._job.model
        content, _ = fetch_model(self._bus, self._newest_service.name)
        if (running := Model.from_bytes(content)).card.is_voice_calibrated:
            sources = (self._source, self._job.model)
            return next((source for source in sources if running.has_same_anatomy(Model.from_bytes(source))), content)
        return content

    def stop_children(self) -> None:
        self._finished_model = self._state.model or self._finished_model
        for child in filter(None, (self._child, self._face_learner)):
            child.kill_process()
        self._child = self._face_learner = None
