"""Every learned step: the mouth basis, the estimators and the fusion rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from midsag.audio.front_ends import AudioFrontEnd, MelFrontEnd
from midsag.audio.mel import BANDS
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK_RATE
from midsag.dataset.loading import Dataset, UtteranceFeatures, find_complete_segments
from midsag.dataset.video_basis import fit_video
from midsag.face.front_ends import FaceFrontEnd, VideoFrontEnd
from midsag.models.card import ModelCard
from midsag.models.estimator import Estimator, get_estimator_class, get_method_name
from midsag.models.fusion_rules import AdaptiveFusion, EarlyFusion
from midsag.models.gate import Gate
from midsag.models.model import Model
from midsag.models.signal_quality import TrainingRange
from midsag.phones import slice_phones
from midsag.tract.anatomy import fit_anatomy
from midsag.training.alignment import align_corpus, require_labels
from midsag.training.fusion_weights import WEIGHTED_FUSIONS, fit_fusion_weights
from midsag.training.settings import Settings
from midsag.training.splits import split_held_out_texts

ByModality = dict[str, list[np.ndarray]]  # feature rows, an array an utterance
_MIN_FRAMES = 10
_AUTOMATIC_STEPS = ("steps", 0)  # the face's method has a fixed default instead
_TRIAL_MEMBERS = 2  # with two inputs there are up to three ensembles to fit


class Trial(NamedTuple):
    """A model of most of a corpus's texts, and the utterances on each side."""

    model: Model
    training: list[UtteranceFeatures]
    held_out: list[UtteranceFeatures]


def fit_model(corpus: Dataset, settings: Settings, trial: Trial | None = None) -> Model:
    """Late and adaptive fusion take their weights from a trial fit, which is made unless it is given."""
    model = fit_unweighted_model(corpus, settings)
    if model.card.fusion not in WEIGHTED_FUSIONS:
        return model
    trial = trial or fit_trial(corpus, settings)
    return fit_fusion_weights(model, trial.model, trial.held_out, settings.seed)


def fit_trial(corpus: Dataset, settings: Settings, auxiliary_utterances: Sequence[UtteranceFeatures] = ()) -> Trial:
    """Auxiliary utterances come from other speakers, and are used only for training."""
    training, held_out = split_held_out_texts(corpus.utterances)
    unseen = {utterance.text for utterance in held_out}
    training += [utterance for utterance in auxiliary_utterances if utterance.text not in unseen]
    if len(settings.inputs) > 1:
        settings = get_trial_settings(settings)
    return Trial(fit_unweighted_model(corpus.replace_utterances(training), settings), training, held_out)


def get_trial_settings(settings: Settings) -> Settings:
    if settings.create_estimator().get_params().get("members", 0) <= _TRIAL_MEMBERS:
        return settings
    return replace(settings, options={**settings.options, "members": _TRIAL_MEMBERS})


def fit_unweighted_model(corpus: Dataset, settings: Settings) -> Model:
    """The whole model, but for the weights of late or adaptive fusion."""
    if settings.create_estimator().supports_recognition:
        require_labels(corpus)
        corpus = align_corpus(corpus)
    utterances = corpus.utterances
    audio = corpus.audio if "audio" in settings.inputs else None
    face = _fit_face(corpus, settings)
    features = {
        modality: [utterance.get_features(front_end) for utterance in utterances]
        for modality, front_end in (("audio", audio), ("face", face))
        if front_end
    }
    unfitted = {"audio": settings.create_estimator(bands=BANDS), "face": create_face_estimator(face, settings)}
    # Half precision holds a log-mel band to 0.03 dB, and halves the largest array of training.
    dtypes = {"audio": np.float16} if isinstance(audio, MelFrontEnd) else {}
    estimators = {
        name: fit_estimator(unfitted[name], rows, corpus, dtypes.get(name)) for name, rows in features.items()
    }
    fusion = settings.fusion if audio and face else None
    rule: EarlyFusion | AdaptiveFusion | None = None
    if audio and fusion in ("early", "adaptive"):
        rule, joined = join_inputs(audio, features)
        estimators["joint"] = fit_estimator(create_joint_estimator(face, joined, settings), joined, corpus)
        if fusion == "adaptive":
            rule = create_unweighted_fusion(rule, features, settings.rate, len(corpus.channels))
    targets = np.concatenate([utterance.targets for utterance in utterances])
    card = ModelCard(
        speaker=corpus.speaker,
        synthetic=corpus.synthetic,
        utterances=len(utterances),
        seconds=len(targets) / settings.rate,
        channels=corpus.channels,
        inputs=settings.inputs,
        method=get_method_name(estimators["audio" if audio else "face"]),
        fusion=fusion,
        lookahead_ms=settings.create_estimator().get_params().get("lookahead_ms", 0),
        held_out={},
    )
    anatomy = fit_anatomy(targets, corpus.channels, corpus.palate)
    return Model(card=card, anatomy=anatomy, audio=audio, face=face, estimators=estimators, fusion=rule)


def _fit_face(corpus: Dataset, settings: Settings) -> FaceFrontEnd | None:
    if "video" not in settings.inputs or corpus.reference is None:
        return next(
            (corpus.fixed_front_ends[name] for name in settings.inputs if name in corpus.fixed_front_ends), None
        )
    return fit_video(corpus, settings.rate, settings.seed)


def create_face_estimator(face: FaceFrontEnd | None, settings: Settings) -> Estimator:
    """Independent components all have unit variance, noise too, so a kernel compares the images they stand for."""
    if face_method := get_estimator_class(settings.method).face_method:
        options = {name: value for name, value in settings.options.items() if (name, value) != _AUTOMATIC_STEPS}
        settings = replace(settings, method=face_method, options=options)
    method = get_estimator_class(settings.method)
    if method.standby_settings and "audio" in settings.inputs:
        return settings.create_estimator(**method.standby_settings)
    if not isinstance(face, VideoFrontEnd):
        return settings.create_estimator()
    return settings.create_estimator(metric=_compute_image_metric(face), standardize=False, **method.image_settings)


def create_joint_estimator(face: FaceFrontEnd | None, joined: Sequence[np.ndarray], settings: Settings) -> Estimator:
    """As for the face alone, with the images spread as widely as the scaled audio."""
    if not isinstance(face, VideoFrontEnd):
        return settings.create_estimator(standardize=False, bands=BANDS)
    variances, images = np.nanvar(np.concatenate(joined), axis=0), _compute_image_metric(face)
    metric, audio = np.eye(len(variances)), len(variances) - face.width
    metric[audio:, audio:] = images * np.sqrt(variances[:audio].sum() / (np.square(images).sum() or 1))
    return settings.create_estimator(metric=metric, standardize=False, bands=BANDS)


def _compute_image_metric(face: VideoFrontEnd) -> np.ndarray:
    axes, strengths, _ = np.linalg.svd(face.mouths.components.astype(np.float64), full_matrices=False)
    return axes * strengths


def join_inputs(audio: AudioFrontEnd, features: ByModality) -> tuple[EarlyFusion, list[np.ndarray]]:
    """The rule, and each utterance's rows for the joint estimator."""
    sounds, faces = features["audio"], features["face"]
    # The network scales its own inputs, and needs its spectra as they are.
    rule = EarlyFusion(1.0) if isinstance(audio, MelFrontEnd) else EarlyFusion.fit(np.vstack(sounds), np.vstack(faces))
    return rule, [rows.astype(np.float32) for rows in map(rule.join_features, sounds, faces)]


def create_unweighted_fusion(early: EarlyFusion, features: ByModality, rate: int, channels: int) -> AdaptiveFusion:
    ranges = {name: TrainingRange.fit(np.concatenate(rows), rate // TICK_RATE) for name, rows in features.items()}
    return AdaptiveFusion(early, ranges, Gate.create_prior_gate(channels))


def fit_estimator(
    estimator: Estimator, features: Sequence[np.ndarray], corpus: Dataset, input_dtype: type | None = None
) -> Estimator:
    """Fit on each segment in which the input and every coil are present."""
    segments, phones, texts, labelled = [], [], [], estimator.supports_recognition
    for rows, utterance in zip(features, corpus.utterances, strict=True):
        if labelled and not utterance.phones:
            continue
        spans = find_complete_segments(np.hstack([rows, utterance.targets]))
        segments += [(rows[span], utterance.targets[span]) for span in spans]
        phones += [slice_phones(utterance.phones or (), span.start, span.stop) for span in spans if labelled]
        texts += [utterance.text] * len(spans)
    lengths = [len(rows) for rows, _ in segments]
    if sum(lengths) < _MIN_FRAMES:
        raise MidsagError(
            f"{corpus.speaker}: only {sum(lengths)} frames have both the inputs and every coil. Add recordings, "
            "check that coil times start with the sound, or leave an empty coil out of corpus.toml."
        )
    inputs = np.concatenate([rows for rows, _ in segments], dtype=input_dtype)
    outputs = np.concatenate([targets for _, targets in segments])
    labels: dict[str, Any] = {"phones": phones} if labelled else {}
    if estimator.supports_groups:
        labels["groups"] = texts
    return estimator.fit(inputs, outputs, lengths, **labels)
