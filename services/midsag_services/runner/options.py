"""The options that `midsag service NAME` passes to a service."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midsag.core.errors import MidsagError
from midsag.transport.address import BusAddress
from midsag.transport.client import BusClient
from midsag.transport.local_client import LocalBusClient
from midsag.wire.topology import SERVICES
from midsag_services.runner.supervision import THREAD_HOST, report_problem, report_ready

if TYPE_CHECKING:
    from midsag.models.model import Model
    from midsag_services.runner.live_model import LiveModel


@dataclass(frozen=True)
class ServiceOptions:
    name: str  # the service, then `@STREAM` where it publishes on a named stream
    bus: BusAddress
    model: Path | None
    source: str | None
    loop: bool
    wait_for: tuple[str, ...]
    wait_ms: int
    host: str
    port: int
    reads: tuple[str, ...] = ()  # `TOPIC@STREAM`, for each input that is not to come from the unnamed stream
    own: Mapping[str, Any] = field(default_factory=dict)  # every option, for those that only one service has

    @property
    def kind(self) -> str:
        return self.name.partition("@")[0]

    @property
    def stream(self) -> str:
        return self.name.partition("@")[2]

    @property
    def estimator_names(self) -> tuple[str, ...] | None:
        """The estimators that this service runs. None for all, as in one process, whose services share a model."""
        if self.kind == "viewer" or THREAD_HOST.get():  # the viewer saves the model, for Review and for learners
            return None
        service = SERVICES[self.kind]
        return {"inversion": (str(service.modality),), "fusion": ("joint",)}.get(service.role, ())

    def create_client(self, topics: Iterable[str] = (), **settings: Any) -> BusClient:
        """The service's own connection, which reports to the launcher."""
        settings |= {"on_ready": report_ready, "on_problem": report_problem}
        if host := THREAD_HOST.get():
            return LocalBusClient(host.exchange, self.bus, self.name, topics, **settings)
        return BusClient(self.bus, self.name, topics, **settings)

    def choose_streams(self, topics: Collection[str]) -> list[str]:
        """Return the subscriptions: each of `topics`, on the stream that `--read` assigns to it."""
        chosen: dict[str, str] = {}
        for read in self.reads:
            topic = read.partition("@")[0]
            if topic not in topics or topic in chosen:
                raise MidsagError(
                    f"{self.name} cannot read {read}. Give --read at most once for each of {', '.join(sorted(topics))}."
                )
            chosen[topic] = read
        return [chosen.get(topic, topic) for topic in topics]

    def read_model(self) -> "LiveModel":
        from midsag_services.runner.live_model import LiveModel

        if self.model is None:
            raise MidsagError(f"{self.name} needs a model. Pass --model FILE.")
        live = LiveModel.read_file(self.model, self.estimator_names)
        self.require_modality(live.model, str(self.model))
        return live

    def require_modality(self, model: "Model", name: str) -> None:
        if SERVICES[self.kind].modality not in (None, *model.usable_sensors):
            raise MidsagError(
                f"{name}: reads only {' and '.join(model.card.inputs)}, so {self.name} has nothing to do. "
                "Leave this service out, or train with other --inputs."
            )


def is_file_source(source: str | None) -> bool:
    """Whether a source is a file rather than a device. A mistyped file name still counts as a file."""
    if source is None or source.startswith("/dev/"):
        return False
    path = Path(source)
    return path.is_file() or (path.suffix[1:2].isalpha() and 3 <= len(path.suffix) <= 5 and path.suffix[1:].isalnum())


def validate_audio_channel(source: str | None, channel: int | None) -> None:
    if channel and is_file_source(source):
        raise MidsagError(f"{source}: is a file, and --audio-channel chooses a device's input. Leave it out.")
