"""Normalising speakers to the first one's anatomy and voice. Holding one out measures a new speaker's error."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from midsag.audio.front_ends import MelFrontEnd
from midsag.audio.voice_activity import find_frames_near_speech
from midsag.core.coils import TONGUE, find_columns
from midsag.core.errors import MidsagError
from midsag.core.metrics import COVERAGE, NORMAL_QUANTILE
from midsag.core.progress import announce_step
from midsag.dataset.loading import Dataset, UtteranceFeatures, find_complete_segments
from midsag.models.estimator import Estimator, compute_spread
from midsag.models.net.inputs import remove_gain
from midsag.models.voice_warping import compute_correlations, create_warp_matrix, find_best_warp
from midsag.training.fitting import fit_unweighted_model, get_trial_settings
from midsag.training.settings import Settings

MAX_HELD_OUT = 3
MAX_AUXILIARY_SECONDS = 2 * 3600  # of all speakers after the first, which bounds the memory
_CALIBRATION_SECONDS = 60


def normalise_coil_positions(first: Dataset, other: Dataset) -> Dataset:
    """`other`'s sound and coils, with each channel given the mean and spread that it has in `first`."""
    if missing := [channel for channel in first.channels if channel not in other.channels]:
        raise MidsagError(
            f"{other.speaker}: lacks {', '.join(missing)}, which {first.speaker} has. "
            "Name the speaker with the fewest coils first, or list the same coils in each corpus.toml."
        )
    columns = [other.channels.index(channel) for channel in first.channels]
    own, reference = _collect_positions(other, first.channels), _collect_positions(first, first.channels)
    centre, gain, new_centre = own.mean(axis=0), reference.std(axis=0) / compute_spread(own), reference.mean(axis=0)
    return first.replace_utterances(
        replace(
            utterance, targets=(utterance.targets[:, columns] - centre) * gain + new_centre, fixed_rows={}, mouths=None
        )
        for utterance in other.utterances
    )


def find_shared_channels(channels_by_name: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """The channels that every entry has, in the first one's order. They must include a tongue coil."""
    first, *others = channels_by_name.values()
    shared = tuple(channel for channel in first if all(channel in other for other in others))
    if not find_columns(shared, TONGUE):
        raise MidsagError(f"{' and '.join(channels_by_name)} share no tongue coil. Check the names in corpus.toml.")
    return shared


def select_channels(dataset: Dataset, channels: tuple[str, ...]) -> Dataset:
    columns = list(map(dataset.channels.index, channels))
    return replace(dataset, channels=channels).replace_utterances(
        replace(utterance, targets=utterance.targets[:, columns]) for utterance in dataset.utterances
    )


def create_auxiliary_datasets(first: Dataset, others: Iterable[Dataset], count: int, seed: int) -> list[Dataset]:
    """A sample of each of the `count` other speakers, in `first`'s mouth. `others` may be lazy, to bound memory."""
    return [
        sample_utterances(
            normalise_coil_positions(first, other), MAX_AUXILIARY_SECONDS / count, np.random.default_rng([seed, index])
        )
        for index, other in enumerate(others)
    ]


def sample_utterances(corpus: Dataset, max_seconds: float, rng: np.random.Generator) -> Dataset:
    """A random subset of at most about `max_seconds`, in the original order."""
    order = rng.permutation(len(corpus.utterances))
    durations = np.array([len(utterance.targets) / utterance.rate for utterance in corpus.utterances])[order]
    selected = order[np.cumsum(durations) - durations < max_seconds]
    return corpus.replace_utterances(corpus.utterances[index] for index in np.sort(selected))


def pool_utterances(first: Dataset, others: Sequence[Dataset], settings: Settings) -> list[UtteranceFeatures]:
    """The utterances of `others`, in `first`'s voice unless the method is independent of the voice."""
    if settings.create_estimator().is_voice_independent:
        return [utterance for other in others for utterance in other.utterances]
    return [utterance for other in others for utterance in normalise_voice(first, other)]


def normalise_voice(first: Dataset, other: Dataset) -> list[UtteranceFeatures]:
    """`other`'s utterances, with the mean and spread of `first`'s features. Spectra are warped too."""
    spectral = isinstance(first.audio, MelFrontEnd)
    own, reference = _collect_voice_frames(other, spectral), _collect_voice_frames(first, spectral)
    mixing = (
        create_warp_matrix(own, find_best_warp(own, compute_correlations(reference)))
        if spectral
        else np.eye(own.shape[1])
    )
    mapping = mixing * reference.std(axis=0) / compute_spread(own)[:, None]
    shift = reference.mean(axis=0) - own.mean(axis=0) @ mapping

    def convert_rows(rows: np.ndarray) -> np.ndarray:
        result = np.full_like(rows, np.nan)
        for segment in find_complete_segments(rows):
            levelled = remove_gain(rows[segment], rows.shape[1] * spectral)[0]
            gain = (rows[segment] - levelled).max(axis=1, keepdims=True)
            result[segment] = levelled @ mapping + shift + gain
        return result

    return [
        replace(utterance, audio=convert_rows(utterance.audio))
        for utterance in other.utterances
        if utterance.audio is not None
    ]


def estimate_new_speaker_sd(speakers: Sequence[Dataset], settings: Settings) -> np.ndarray:
    """The deviation to add, by channel, for 90% intervals to hold on speakers that a fit did not hear.

    The speakers are all in one mouth. The last few are held out in turn, and adapted to without their coils.
    """
    settings, deficits = get_trial_settings(replace(settings, inputs=("audio",))), []
    for index in range(len(speakers))[-MAX_HELD_OUT:]:
        announce_step(f"Trial fit without speaker {index + 1}, to measure the error on a new voice")
        first, *others = (*speakers[:index], *speakers[index + 1 :])
        pooled = first.replace_utterances([*first.utterances, *pool_utterances(first, others, settings)])
        deficits.append(
            _compute_variance_deficits(fit_unweighted_model(pooled, settings).estimators["audio"], speakers[index])
        )
    return np.sqrt(np.nanquantile(np.concatenate(deficits), COVERAGE, axis=0).clip(0))


def split_for_calibration(corpus: Dataset) -> tuple[list[UtteranceFeatures], list[UtteranceFeatures]]:
    """About a minute of the first texts, or half of a small corpus, and the utterances of the other texts."""
    ordered = sorted(
        (utterance for utterance in corpus.utterances if utterance.audio is not None), key=lambda item: item.text
    )
    ends = np.cumsum([len(utterance.targets) / utterance.rate for utterance in ordered])
    calibration_utterances = ordered[: max(1, int((ends <= min(_CALIBRATION_SECONDS, ends[-1] / 2)).sum()))]
    return calibration_utterances, [
        utterance for utterance in ordered if utterance.text > calibration_utterances[-1].text
    ] or ordered[len(calibration_utterances) :] or calibration_utterances


def _compute_variance_deficits(estimator: Estimator, speaker: Dataset) -> np.ndarray:
    """For each frame, the variance to add for its interval to reach the truth."""
    calibration_utterances, tested = split_for_calibration(speaker)
    estimator = copy(estimator)
    estimator.new_speaker_sd_ = 0.0
    adapted, deficits = estimator.adapt_voice(list_audio_segments(calibration_utterances)), []
    for utterance in tested:
        assert utterance.audio is not None
        for segment in find_complete_segments(utterance.audio):
            mean, sd = adapted.predict(utterance.audio[segment], return_std=True)
            deficits.append(np.square((mean - utterance.targets[segment]) / NORMAL_QUANTILE) - sd**2)
    return np.concatenate(deficits)


def list_audio_segments(utterances: Sequence[UtteranceFeatures]) -> list[np.ndarray]:
    """Each contiguous segment of audio features."""
    return [
        utterance.audio[span]
        for utterance in utterances
        if utterance.audio is not None
        for span in find_complete_segments(utterance.audio)
    ]


def _collect_voice_frames(corpus: Dataset, spectral: bool) -> np.ndarray:
    sounds = list_audio_segments(corpus.utterances)
    if not spectral:
        return np.concatenate(sounds)
    return np.concatenate([remove_gain(rows, rows.shape[1])[0] for rows in sounds])[
        find_frames_near_speech(np.vstack(sounds))
    ]


def _collect_positions(corpus: Dataset, channels: Sequence[str]) -> np.ndarray:
    rows = np.concatenate([utterance.targets for utterance in corpus.utterances], dtype=float)[
        :, list(map(corpus.channels.index, channels))
    ]
    if np.isnan(rows).any(axis=1).all():
        raise MidsagError(f"{corpus.speaker}: no frame has every coil. Leave the empty coil out of each corpus.toml.")
    return rows[~np.isnan(rows).any(axis=1)]
