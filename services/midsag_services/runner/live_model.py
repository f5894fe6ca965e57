"""A model as the live services hold it, and how their status names it."""

import hashlib
import io
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

from midsag.core.errors import MidsagError
from midsag.core.files import require_file
from midsag.models.model import Model
from midsag.models.model_file import read_archive
from midsag.wire.messages import ServiceStatus

EstimatorNames = tuple[str, ...] | None  # those whose weights are loaded; None for all
# By digest, so that the services of one process share a model.
_MODELS_IN_USE: "WeakValueDictionary[tuple[str, EstimatorNames], LiveModel]" = WeakValueDictionary()
_PARSE_LOCK = threading.Lock()


@dataclass(frozen=True)
class LiveModel:
    model: Model
    digest: str  # of the file
    content: bytes = field(repr=False)  # kept for a peer that restarts, since the file may have changed by then

    @classmethod
    def read_file(cls, path: Path, estimator_names: EstimatorNames = None) -> "LiveModel":
        require_file(path)
        return cls.parse_bytes(path.read_bytes(), str(path), estimator_names)

    @classmethod
    def parse_bytes(cls, content: bytes, name: str, estimator_names: EstimatorNames = None) -> "LiveModel":
        digest = compute_digest(content)
        with _PARSE_LOCK:
            if not (live := _MODELS_IN_USE.get((digest, estimator_names))):
                model = read_archive(io.BytesIO(content), name, Model, estimator_names)
                live = _MODELS_IN_USE[digest, estimator_names] = cls(model, digest, content)
        if live.model.whole_utterance:
            raise MidsagError(
                f"{name}: reads whole utterances, so it cannot run live. "
                "Use it with `midsag invert`, or train again without whole_utterance."
            )
        return live

    def format_label(self, number: int = 0) -> str:
        """`number` counts the loads since the services started."""
        card = self.model.card
        return f"{card.speaker:.40} {card.method} {self.digest[:8]}" + f" #{number}" * bool(number)


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def parse_load_number(status: ServiceStatus) -> int:
    match = re.search(r" #([0-9]{1,9})$", status.model)
    return int(match[1]) if match else 0


def parse_short_digest(status: ServiceStatus) -> str:
    match = re.search(r" ([0-9a-f]{8})(?: #[0-9]+)?$", status.model)
    return match[1] if match else ""


def list_model_services(services: tuple[ServiceStatus, ...], stream: str) -> list[ServiceStatus]:
    """The services of one stream change their model together."""
    return [
        service for service in services if service.alive and service.model and service.name.partition("@")[2] == stream
    ]
