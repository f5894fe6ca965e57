"""Training a model for each fold once, and scoring it in many conditions."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from joblib import Parallel, delayed

from conditions import Condition, Sample
from midsag.audio.front_ends import AudioFrontEnd
from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import NORMAL_QUANTILE
from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import Dataset, UtteranceFeatures, load_dataset
from midsag.models.model import Model
from midsag.training.fitting import fit_model
from midsag.training.prediction import estimate_utterances
from midsag.training.settings import Settings
from midsag.training.splits import split_folds
from protocol import FOLDS, score_pairs, select_tongue

STAGES = {"audio": "audio", "face": "lips", "fused": "fused"}


class Figures(NamedTuple):
    rmse: float
    correlation: float
    covered: float  # the fraction of true values within the 90% intervals
    sd: float


Outcome = dict[str, Figures]  # by "audio", "lips" and "fused"


class Speaker:
    def __init__(self, directory: Path) -> None:
        self.directory, self.name, self._corpus = directory, directory.name, Corpus(directory)
        self._datasets: dict[AudioFrontEnd, Dataset] = {}

    @cached_property
    def sounds(self) -> dict[str, np.ndarray]:
        files = {recording.stem: recording.get_file("audio") for recording in self._corpus.recordings}
        return {stem: soundfile.read(path, dtype="float32")[0] for stem, path in files.items()}

    def get_dataset(self, front_end: AudioFrontEnd) -> Dataset:
        if front_end not in self._datasets:
            self._datasets[front_end] = load_dataset(self._corpus, ("audio", "lips"), front_end)
        return self._datasets[front_end]


class Trial:
    """One speaker and one setting. Models are kept in `store`, and those already there are used as they are."""

    def __init__(self, speaker: Speaker, settings: Settings, store: Path) -> None:
        self._speaker, self._front_end = speaker, settings.front_end
        self._corpus = speaker.get_dataset(settings.front_end)
        self._splits = split_folds(self._corpus.utterances, FOLDS)
        self.paths = [store / f"{speaker.name}-{_format_label(settings)}-fold{fold}.midsag" for fold in range(FOLDS)]
        if kept := sum(path.exists() for path in self.paths):
            print(f"{speaker.name:5} reusing {kept} models of {_format_label(settings)} from {store}", flush=True)
        Parallel(-1)(
            delayed(_train_model)(self._corpus.replace_utterances(training), settings, path)
            for (training, _), path in zip(self._splits, self.paths, strict=True)
            if not path.exists()
        )

    def list_samples(self, fold: int) -> list[Sample]:
        return [Sample(split, self._speaker.sounds[split.stem], self._front_end) for split in self._splits[fold][1]]

    def run_conditions(self, conditions: Mapping[str, Condition]) -> dict[str, Outcome]:
        by_fold = Parallel(-1)(
            delayed(_test_model)(path, self.list_samples(fold), conditions) for fold, path in enumerate(self.paths)
        )
        rests = [np.nanmean(select_tongue(self._corpus, training), axis=0) for training, _ in self._splits]
        return {
            name: {
                stage: _compute_figures([fold[name][stage] for fold in by_fold], rests) for stage in by_fold[0][name]
            }
            for name in conditions
        }


class _Tongue(NamedTuple):
    truth: np.ndarray
    mean: np.ndarray
    sd: np.ndarray


def _format_label(settings: Settings) -> str:
    options = [f"{name}={value}" for name, value in sorted(settings.options.items())]
    fusion = [settings.fusion] * (len(settings.inputs) > 1)
    return "-".join([settings.method, *settings.inputs, *fusion, f"{settings.lookahead_ms or 0}ms", *options])


def _train_model(corpus: Dataset, settings: Settings, path: Path) -> None:
    fit_model(corpus, settings).save(path)


def _test_model(
    path: Path, takes: Sequence[Sample], conditions: Mapping[str, Condition]
) -> dict[str, dict[str, _Tongue]]:
    model = Model.load(path)
    return {
        name: _estimate_tongue(model, [item.observation for item in change(takes)])
        for name, change in conditions.items()
    }


def _estimate_tongue(model: Model, utterances: Sequence[UtteranceFeatures]) -> dict[str, _Tongue]:
    (truth, by_stage), tongue = estimate_utterances(model, utterances), find_columns(model.card.channels, TONGUE)
    return {
        STAGES[stage]: _Tongue(truth[:, tongue], estimate.mean[:, tongue], estimate.sd[:, tongue])
        for stage, estimate in by_stage.items()
    }


def _compute_figures(by_fold: Sequence[_Tongue], rests: Sequence[np.ndarray]) -> Figures:
    """A tick with no estimate is scored as the mean position in training, and has no interval."""
    filled = [np.where(np.isnan(fold.mean), rest, fold.mean) for fold, rest in zip(by_fold, rests, strict=True)]
    result = score_pairs(zip(filled, (fold.truth for fold in by_fold), strict=True))
    truth, mean, sd = map(np.concatenate, zip(*by_fold, strict=True))
    present = ~np.isnan(truth + mean)
    if not present.any():
        return Figures(*result, np.nan, np.nan)
    inside = abs(mean - truth) < NORMAL_QUANTILE * sd
    return Figures(*result, float(inside[present].mean()), float(sd[present].mean()))
