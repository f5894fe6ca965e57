"""What all estimators share: scikit-learn's conventions, without the cost of importing it live."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import msgspec
import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.threads import limit_threads
from midsag.models.methods import INTERNAL_METHODS, METHODS
from midsag.phones import Phone

# The error that a new speaker adds, as a fraction of each channel's spread, if no speaker could be held out.
NEW_SPEAKER_FRACTION = 0.6
_FULL_CALIBRATION_SECONDS = 8


class Prediction(NamedTuple):
    mean: np.ndarray  # frames × outputs
    sd: np.ndarray


class Stream(Protocol):
    """Streaming inference on one utterance. Outputs are in order, delayed by the estimator's look-ahead."""

    def push(self, rows: np.ndarray) -> Prediction: ...

    def flush(self) -> Prediction: ...


class PhoneStream(Protocol):
    """Phone recognition over one utterance."""

    def push(self, rows: np.ndarray) -> None: ...

    def finish(self) -> list[Phone]: ...


class Estimator:
    """Constructors only store settings. `fit` sets the fields that end in an underscore, which are saved.

    `lengths` gives the frames of each utterance where the rows hold several, one after another.
    """

    frame_rate: ClassVar[int] = 25
    audio_features: ClassVar[str] = "lsp"  # a key of FRONT_END_FACTORIES
    training_dtypes: ClassVar[tuple[type, ...]] = (np.float64,)  # `fit` converts any other type to the first
    minimums: ClassVar[Mapping[str, float]] = {}
    prediction_settings: ClassVar[frozenset[str]] = frozenset()  # those that can change without a new fit
    default_fusion: ClassVar[str] = "early"
    supports_recognition: ClassVar[bool] = False  # `fit` needs `phones`, and `recognise` works
    supports_fine_tuning: ClassVar[bool] = False  # `fine_tune` works
    supports_groups: ClassVar[bool] = False  # `fit` takes each utterance's text as `groups`
    is_voice_independent: ClassVar[bool] = False  # other speakers' features need no normalisation
    face_method: ClassVar[str | None] = None  # replaces this method where there is no audio
    standby_settings: ClassVar[Mapping[str, Any]] = {}  # for the face alone, in a model that also reads audio
    image_settings: ClassVar[Mapping[str, Any]] = {}  # for the components of mouth images
    calibration_settings: ClassVar[Mapping[str, Any]] = {}  # for a minute of speech
    new_speaker_sd_: np.ndarray | float | None = None  # measured by training on several speakers
    whole_utterance: bool = False  # its stream has no output before `flush`
    n_features_in_: int
    n_outputs_: int

    @limit_threads()
    def fit(self, X: Any, Y: Any, lengths: Sequence[int] | None = None) -> Self:
        """Fit to the inputs `X` and the outputs `Y`, which have a row for each frame."""
        self.check_settings()
        inputs, outputs = self._store_shapes(X, Y, lengths)
        self._fit(inputs, outputs, [len(inputs)] if lengths is None else list(lengths))
        return self

    @limit_threads()
    def predict(self, X: Any, return_std: bool = False, lengths: Sequence[int] | None = None) -> Any:
        """The mean for each row of `X`, or `(mean, sd)` with `return_std`."""
        inputs = self._validate_inputs(X)
        parts = []
        for utterance in split_rows(inputs, lengths):
            stream = self.create_stream()
            parts += [stream.push(utterance), stream.flush()]
        mean, sd = (part[:, 0] if self.flat_ else part for part in concatenate_predictions(parts))
        return (mean, sd) if return_std else mean

    def create_stream(self, stride: int = 1) -> Stream:
        """Start an utterance, for which every `stride`th frame is output."""
        raise NotImplementedError

    def create_phone_stream(self) -> PhoneStream:
        """Start phone recognition on an utterance. It needs `supports_recognition`."""
        raise NotImplementedError

    @limit_threads()
    def recognise(self, X: Any) -> list[Phone]:
        """The phones of one utterance, on the best path through all of it."""
        rows, stream = self._validate_inputs(X), self.create_phone_stream()
        stream.push(rows)
        return stream.finish()

    @property
    def supports_voice_adaptation(self) -> bool:
        """Whether `adapt_voice` is available."""
        return False

    def validate_voice_adaptation(self) -> None:
        """Raise `MidsagError` unless `supports_voice_adaptation` is true."""
        if not self.supports_voice_adaptation:
            raise MidsagError(
                f"This {get_method_name(self)} model cannot adapt to a new voice. Train one with the default --method."
            )

    def adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float = 1.0) -> Self:
        """A copy for the voice of `utterances`, which are feature rows with no NaN.

        Only statistics of all the speech are used, so a mispronounced sound stays wrong in the estimate.
        `sd_factor` multiplies the error that a new speaker adds.
        """
        self.validate_voice_adaptation()
        if not any(len(rows) and np.ptp(rows, axis=0).any() for rows in utterances):
            raise MidsagError("There is no speech to adapt to. Check the microphone, and read aloud for a minute.")
        adapted = copy(self)
        adapted._adapt_voice(utterances, sd_factor)
        return adapted

    def fine_tune(self, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int]) -> "Estimator":
        """A new estimator that is trained further on a few utterances."""
        raise NotImplementedError

    def add_target_error(self, sd: np.ndarray) -> None:
        """Widen the standard deviations by the error of the targets that it was fitted to."""
        raise NotImplementedError

    def _adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float) -> None:
        raise NotImplementedError

    def _get_new_speaker_sd(self, output_spread: np.ndarray) -> np.ndarray | float:
        """The measured error on a new speaker, or else an assumed one."""
        return NEW_SPEAKER_FRACTION * output_spread if self.new_speaker_sd_ is None else self.new_speaker_sd_

    def _fit(self, X: np.ndarray, Y: np.ndarray, lengths: list[int]) -> None:
        raise NotImplementedError

    def _validate_inputs(self, X: Any) -> np.ndarray:
        if not hasattr(self, "n_features_in_"):
            raise ValueError(f"This {type(self).__name__} is not fitted yet; call fit first")
        inputs = _validate_matrix(X, "X")
        if inputs.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {inputs.shape[1]} features, but the fit had {self.n_features_in_}")
        return inputs

    def _store_shapes(self, X: Any, Y: Any, lengths: Sequence[int] | None) -> tuple[np.ndarray, np.ndarray]:
        self.flat_ = np.ndim(Y) == 1
        inputs = _validate_matrix(X, "X", self.training_dtypes)
        outputs = _validate_matrix(np.reshape(Y, (-1, 1)) if self.flat_ else Y, "Y", self.training_dtypes)
        if not 0 < len(inputs) == len(outputs) == (len(inputs) if lengths is None else sum(lengths)):
            raise ValueError("X and Y need the same number of rows, at least one, and `lengths` must sum to it")
        self.n_features_in_, self.n_outputs_ = inputs.shape[1], outputs.shape[1]
        return inputs, outputs

    def score(self, X: Any, Y: Any) -> float:
        """The coefficient of determination (R²) of the predictions for `X` against `Y`."""
        from sklearn.metrics import r2_score

        return float(r2_score(Y, self.predict(X)))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's settings, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name. An unknown name raises `ValueError`."""
        if unknown := settings.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no setting {', '.join(sorted(unknown))}")
        vars(self).update(settings)
        return self

    def check_settings(self) -> None:
        """Each setting must be of the type that the constructor declares, and at least its entry in `minimums`."""
        for name, parameter in inspect.signature(type(self)).parameters.items():
            value = getattr(self, name)
            try:
                msgspec.convert(value.item() if isinstance(value, np.generic) else value, parameter.annotation)
            except msgspec.ValidationError as error:
                raise ValueError(f"{name} cannot be {value!r}: {error}") from error
            if name in self.minimums and not value >= self.minimums[name]:
                raise ValueError(f"{name} must be at least {self.minimums[name]}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.get_params().items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags("regressor", TargetTags(required=True, multi_output=True), regressor_tags=RegressorTags())


class FrameEstimator(Estimator):
    """Maps each frame on its own."""

    def create_stream(self, stride: int = 1) -> Stream:
        return _FrameStream(self, stride)

    def map_frames(self, X: np.ndarray) -> Prediction:
        """The mean and standard deviation for each row of `X`, independently of the other rows."""
        raise NotImplementedError


class _FrameStream:
    _BATCH = 1024  # keeps a kernel matrix small however long the input is

    def __init__(self, estimator: FrameEstimator, stride: int) -> None:
        self._estimator, self._stride, self._seen = estimator, stride, 0

    @limit_threads()
    def push(self, rows: np.ndarray) -> Prediction:
        selected = rows[-self._seen % self._stride :: self._stride]
        self._seen += len(rows)
        return predict_in_batches(self._estimator.map_frames, selected, self._BATCH)

    def flush(self) -> Prediction:
        return create_empty_prediction(self._estimator.n_outputs_)


def get_estimator_class(method: str) -> type[Estimator]:
    return resolve_name((METHODS | INTERNAL_METHODS)[method])


def get_method_name(estimator: Estimator) -> str:
    suffix = f":{type(estimator).__name__}"
    return next(method for method, path in (METHODS | INTERNAL_METHODS).items() if path.endswith(suffix))


def create_empty_prediction(outputs: int) -> Prediction:
    return Prediction(np.empty((0, outputs)), np.empty((0, outputs)))


def concatenate_predictions(parts: Sequence[Prediction]) -> Prediction:
    filled = [part for part in parts if len(part.mean)]
    if len(filled) == 1:
        return filled[0]
    return Prediction(np.concatenate([p.mean for p in parts]), np.concatenate([p.sd for p in parts]))


def predict_in_batches(predict: Callable[[np.ndarray], Prediction], rows: np.ndarray, size: int) -> Prediction:
    if len(rows) <= size:
        return predict(rows)
    return concatenate_predictions([predict(rows[index : index + size]) for index in range(0, len(rows), size)])


def split_rows(rows: np.ndarray, lengths: Sequence[int] | None) -> list[np.ndarray]:
    return [rows] if lengths is None else np.split(rows, np.cumsum(lengths)[:-1])


def compute_short_speech_factor(seconds: float) -> float:
    """Widens the deviations after calibration on little speech, as the standard error of a mean grows."""
    return max(1.0, _FULL_CALIBRATION_SECONDS / seconds) ** 0.5


def compute_spread(values: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it is constant, so that it can be divided by."""
    sd = values.std(axis=0)
    return np.where(sd > 1e-9 * np.abs(values).max(axis=0), sd, 1.0)


def _validate_matrix(values: Any, name: str, dtypes: Sequence[type] = (np.float64,)) -> np.ndarray:
    matrix: np.ndarray = np.asarray(values, None if np.asarray(values).dtype in dtypes else dtypes[0])
    if matrix.ndim != 2 or not np.isfinite(matrix.sum(dtype=float)):
        raise ValueError(f"{name} must be a matrix of frames × values with no NaN or infinity")
    return matrix
