"""Training settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from midsag.audio.front_ends import FRONT_END_FACTORIES, AudioFrontEnd, WaveformFrontEnd
from midsag.core.errors import MidsagError
from midsag.models.estimator import Estimator, get_estimator_class
from midsag.models.methods import DEFAULT_METHOD, FUSIONS, METHODS
from midsag.wire.topology import FACE_SENSORS, SENSORS

MAX_LOOKAHEAD_MS = 200


@dataclass(frozen=True)
class Settings:
    inputs: tuple[str, ...]
    method: str = DEFAULT_METHOD
    fusion: str | None = None  # None for the method's own default
    lookahead_ms: int | None = None  # the most that the model may use; None for the method's own default
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)  # settings of the estimator

    def __post_init__(self) -> None:
        choices = [[name] for name in SENSORS] + [sorted(["audio", name]) for name in FACE_SENSORS]
        if sorted(self.inputs) not in choices:
            *others, last = map(",".join, choices)
            raise MidsagError(f"Cannot use the inputs {','.join(self.inputs)}. Give {', '.join(others)} or {last}.")
        if self.method in METHODS and not self.fusion:
            object.__setattr__(self, "fusion", get_estimator_class(self.method).default_fusion)
        for kind, name, known in (("method", self.method, METHODS), ("fusion", self.fusion, FUSIONS)):
            if name not in known:
                raise MidsagError(f"There is no {kind} called {name}. Choose from {', '.join(known)}.")
        if self.fusion == "adaptive" and len(self.inputs) > 1 and self.front_end == WaveformFrontEnd():
            raise MidsagError(f"The method {self.method} has no adaptive fusion. Give --fusion early or late.")
        if "bands" in self.options:
            raise MidsagError("The inputs decide `bands`, so it cannot be set. Leave it out.")
        lookahead = self.options.get("lookahead_ms", self.lookahead_ms)
        if lookahead not in (None, *range(MAX_LOOKAHEAD_MS + 1)):
            raise MidsagError(f"Cannot look {lookahead} ms ahead. Give 0 to {MAX_LOOKAHEAD_MS}.")
        object.__setattr__(self, "inputs", tuple(name for name in SENSORS if name in self.inputs))
        self.create_estimator()

    @property
    def rate(self) -> int:
        return get_estimator_class(self.method).frame_rate

    @property
    def front_end(self) -> AudioFrontEnd:
        return FRONT_END_FACTORIES[get_estimator_class(self.method).audio_features](self.rate)

    def create_estimator(self, **extra: Any) -> Estimator:
        """A new estimator, with those of the shared and `extra` settings that it has."""
        estimator = get_estimator_class(self.method)()
        offered = {"random_state": self.seed, "lookahead_ms": self.lookahead_ms} | extra
        known = estimator.get_params()
        taken = {name: value for name, value in offered.items() if name in known and value is not None}
        try:
            estimator.set_params(**taken | dict(self.options)).check_settings()
        except ValueError as error:
            raise MidsagError(f"{error}. The settings of {self.method}: {', '.join(known) or 'none'}.") from error
        return estimator
