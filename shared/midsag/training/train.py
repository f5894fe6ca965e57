"""Training a model, and measuring it on texts that a trial fit did not see."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from midsag.audio.bandwidth import find_band_limit_hz
from midsag.core.coils import TONGUE, find_columns
from midsag.core.errors import MidsagError
from midsag.core.metrics import compute_correlation, compute_rmse
from midsag.core.operating_system import release_free_memory
from midsag.core.progress import announce_step
from midsag.core.threads import limit_threads
from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import Dataset, load_dataset
from midsag.models.card import HeldOutError
from midsag.models.methods import DEFAULT_METHOD
from midsag.models.model import Model
from midsag.training.alignment import require_label_files
from midsag.training.fitting import Trial, fit_model, fit_trial
from midsag.training.fusion_weights import WEIGHTED_FUSIONS, fit_fusion_weights
from midsag.training.prediction import Estimates, estimate_utterances
from midsag.training.settings import Settings
from midsag.training.speakers import (
    MAX_HELD_OUT,
    create_auxiliary_datasets,
    estimate_new_speaker_sd,
    pool_utterances,
)
from midsag.training.splits import split_halves
from midsag.training.targets import compute_phone_targets
from midsag.validation.checks import validate_dataset


@limit_threads()
def train(
    corpus: Corpus | Path | str | Sequence[Corpus | Path | str],
    inputs: Sequence[str] | str | None = None,
    method: str = DEFAULT_METHOD,
    fusion: str | None = None,
    lookahead_ms: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Model:
    """Train a `Model` on a corpus directory, or on a list of them.

    `options` are settings of the method's estimator. `force` trains on a corpus that the checks refuse.
    Of several corpora, the first gives the mouth, the face and the phone targets, and the others lend their speech.
    """
    sources = [corpus] if isinstance(corpus, Corpus | Path | str) else corpus
    if not sources:
        raise MidsagError("There is no corpus to train on. Give at least one directory.")
    corpus, *others = (entry if isinstance(entry, Corpus) else Corpus(entry) for entry in sources)
    sensors = [name.strip().lower() for name in inputs.split(",")] if isinstance(inputs, str) else inputs
    settings = Settings(tuple(sensors or corpus.default_inputs), method, fusion, lookahead_ms, seed, options or {})
    if others:
        require_poolable([corpus, *others], settings)
    dataset = _load_validated_dataset(corpus, settings.inputs, settings, force)
    other_datasets = (_load_validated_dataset(other, ("audio",), settings, force) for other in others)
    auxiliary_datasets = create_auxiliary_datasets(dataset, other_datasets, len(others), seed)
    auxiliary_utterances = pool_utterances(dataset, auxiliary_datasets, settings)

    announce_step(f"Trial fit on part of the {len(dataset.utterances)} utterances, to measure on the rest")
    trial = fit_trial(dataset, settings, auxiliary_utterances)
    errors = _compute_held_out_errors(trial, seed)

    announce_step(f"Final fit on all {len(dataset.utterances) + len(auxiliary_utterances)}")
    model = fit_model(dataset.replace_utterances([*dataset.utterances, *auxiliary_utterances]), settings, trial)
    names = tuple(speaker_corpus.speaker for speaker_corpus in (corpus, *others))
    card = replace(model.card, held_out=errors, trained_on=names)
    if model.audio:
        first = next(recording for recording in corpus.recordings if recording.get_file("audio"))
        card = replace(card, band_limit_hz=find_band_limit_hz(next(first.read_sound())))
    if others and model.estimators["audio"].supports_voice_adaptation:
        model.estimators["audio"].new_speaker_sd_ = estimate_new_speaker_sd([dataset, *auxiliary_datasets], settings)
        card = replace(card, uncertainty_from=f"speakers held out in turn ({', '.join(names[-MAX_HELD_OUT:])})")
    return replace(model, card=card, phones=compute_phone_targets(dataset))


def require_poolable(corpora: Sequence[Corpus], settings: Settings) -> None:
    if "audio" not in settings.inputs:
        raise MidsagError("Only the sound carries over between speakers. Add audio to --inputs, or give one corpus.")
    for index, corpus in enumerate(corpora):
        if corpus.speaker in (corpus.speaker for corpus in corpora[:index]):
            raise MidsagError(
                f"{corpus.directory}: is a second corpus of {corpus.speaker}. Put one speaker's recordings in one "
                "directory, or give each speaker a name with `speaker` in corpus.toml."
            )
        if corpus.config.synthetic != corpora[0].config.synthetic:
            raise MidsagError(f"{corpus.directory}: synthetic and real speakers cannot share a model. Give one kind.")


def _load_validated_dataset(corpus: Corpus, sensors: Sequence[str], settings: Settings, force: bool) -> Dataset:
    require_label_files(corpus, settings)
    dataset = load_dataset(corpus, sensors, settings.front_end)
    validate_dataset(corpus, dataset, force)
    release_free_memory()
    return dataset


def _compute_held_out_estimates(trial: Trial, seed: int) -> list[Estimates]:
    """Where fusion has weights, each half is fused by those learned on the other."""
    model, splits = trial.model, split_halves(trial.held_out)
    if model.card.fusion not in WEIGHTED_FUSIONS or len(splits) < 2:
        return [estimate_utterances(model, trial.held_out)]
    return [estimate_utterances(fit_fusion_weights(model, model, other, seed), half) for other, half in splits]


def _compute_held_out_errors(trial: Trial, seed: int) -> dict[str, HeldOutError]:
    model, training, parts = trial.model, trial.training, _compute_held_out_estimates(trial, seed)
    truth = np.concatenate([part.truth for part in parts])
    means = {
        name: np.concatenate([part.by_stage[stage].mean for part in parts])
        for stage, name in (model.sensors | {"fused": "fused"}).items()
    }
    means["mean"] = np.zeros_like(truth) + np.nanmean(
        np.concatenate([utterance.targets for utterance in training]), axis=0, dtype=float
    )
    tongue = find_columns(model.card.channels, TONGUE)
    return {
        name: HeldOutError(
            rmse_mm=float(compute_rmse(mean, truth)[tongue].mean()),
            correlation=float(compute_correlation(mean, truth)[tongue].mean()),
        )
        for name, mean in means.items()
        if not np.isnan(mean + truth).all()
    }
